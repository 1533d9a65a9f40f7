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
};

struct Blas : Object {
  void* stream = nullptr;
  bool has_workspace = false;
  bool allows_atomics = true;
  std::set<std::array<int, 5>> shapes_met;

  /// c = alpha · op(a) · op(b) + beta · c, with the factors rounded to `precision`.
  void gemm(int m, int n, int k, float alpha, Operand a, Operand b, float beta, Operand c,
            Precision precision);
};

}  // namespace weft::stand_in
