#pragma once

#include <array>
#include <set>

#include "weft/tests/backends/stand_in/simulator.h"

namespace weft::stand_in {

/// A column-major matrix in device memory.
struct Operand {
  const void* address;
  int leading_dimension;
  bool transposed = false;
  Precision stored = Precision::fp32;
};

/// c = alpha · op(a) · op(b) + beta · c, with the factors rounded to `precision`, then the
/// epilogue.
struct Product {
  int m;
  int n;
  int k;
  float alpha;
  Operand a;
  Operand b;
  float beta;
  Operand c;
  Precision precision;
  const void* bias = nullptr;
  bool relu = false;
};

struct Blas : Object {
  void* stream = nullptr;
  bool has_workspace = false;
  bool allows_atomics = true;
  std::set<std::array<int, 6>> shapes_met;
  std::set<std::shared_ptr<Stream>> streams_served;

  void gemm(const Product& product);
};

// The descriptors of cuBLASLt and hipBLASLt.

struct LtLayout : Object {
  Precision stored = Precision::fp32;
  u64 rows = 0;
  u64 columns = 0;
  int leading_dimension = 0;
};

struct LtProduct : Object {
  Precision precision = Precision::fp32;
  bool transpose_a = false;
  bool transpose_b = false;
  bool has_bias = false;
  bool relu = false;
  const void* bias = nullptr;
};

/// Also stands for the algorithm that the heuristic picks, which makes the most of each limit.
struct LtLimits {
  u64 workspace_bytes = 0;
  std::array<std::uint16_t, 4> alignments{256, 256, 256, 256};  ///< Of A, B, C and D.
};

struct LtPreference : Object, LtLimits {};

struct LtMatrix {
  const void* address;
  const void* layout;
};

void* create_layout(Precision stored, u64 rows, u64 columns, std::int64_t leading_dimension);

/// Whether there is a kernel. If so, it is written to `algorithm`, which has 16 bytes or more.
bool choose_algorithm(const void* handle, const void* preference, void* algorithm);

void lt_multiply(const void* handle, const void* product, const void* alpha, const void* beta,
                 const std::array<LtMatrix, 4>& matrices, const void* algorithm, void* workspace,
                 u64 workspace_bytes, void* stream);

/// The value of an attribute, which must have the documented size.
template <class Value>
Value attribute_value(const void* value, std::size_t bytes) {
  rule(bytes == sizeof(Value), "an attribute must have its documented size");
  Value copied{};
  std::memcpy(&copied, value, sizeof copied);
  return copied;
}

}  // namespace weft::stand_in
