#pragma once

#include <string_view>

#include "weft/runtime/tensor.h"
#include "weft/support/fail.h"

// Checks of an op's arguments. They allocate only to report a failure.
namespace weft {

/// Kernels count a matrix's columns, and a product's dimensions, in 32 bits.
constexpr u64 kMaxDimension = u64{1} << 31;

inline bool is_halves(const Tensor& tensor) { return element_bytes(tensor.type()) == 2; }

inline void require_floats(std::string_view op, std::string_view name, const Tensor& tensor) {
  if (tensor.type() != ElementType::fp32)
    fail(ErrorCode::invalid_argument, "{}: {} is {}, not fp32", op, name, to_string(tensor.type()));
}

inline void require_present(std::string_view op, std::string_view name, const Tensor& tensor) {
  require(static_cast<bool>(tensor), "{}: {} is absent", op, name);
  require_floats(op, name, tensor);
}

inline void require_shape(std::string_view op, std::string_view name, const Tensor& tensor,
                          u64 rows, u64 columns, bool takes_halves = false) {
  if (!takes_halves || !is_halves(tensor)) require_present(op, name, tensor);
  require(tensor.rows() == rows && tensor.columns() == columns, "{}: {} is {}x{}, not {}x{}", op,
          name, tensor.rows(), tensor.columns(), rows, columns);
}

inline void require_contiguous(std::string_view op, std::string_view name, const Tensor& tensor) {
  require_present(op, name, tensor);
  require(tensor.contiguous(), "{}: {} must be contiguous, not {}x{} with stride {}", op, name,
          tensor.rows(), tensor.columns(), tensor.stride());
}

inline void require_dense(std::string_view op, std::string_view name, const Tensor& tensor,
                          u64 rows, u64 columns) {
  require_shape(op, name, tensor, rows, columns);
  require_contiguous(op, name, tensor);
}

/// A contiguous tensor of any shape with exactly `size` elements.
inline void require_size(std::string_view op, std::string_view name, const Tensor& tensor,
                         u64 size) {
  require_contiguous(op, name, tensor);
  require(tensor.size() == size, "{}: {} is {}x{}, not {} elements", op, name, tensor.rows(),
          tensor.columns(), size);
}

/// A contiguous tensor of any shape with `size` elements or more.
inline void require_room(std::string_view op, std::string_view name, const Tensor& tensor,
                         u64 size) {
  require_contiguous(op, name, tensor);
  require(tensor.size() >= size, "{}: {} is {}x{}, less than {} elements", op, name, tensor.rows(),
          tensor.columns(), size);
}

/// For kernels that count a stride in 32 bits. That of a single row is never used.
inline u32 stride32(const Tensor& tensor) {
  if (tensor.rows() <= 1 && tensor.stride() >> 32 != 0) return 0;
  require(tensor.stride() >> 32 == 0, "a stride of {} elements is more than 2^32", tensor.stride());
  return static_cast<u32>(tensor.stride());
}

template <class Control>
void require_control(std::string_view op, const Tensor& control) {
  require_room(op, "the control", control, sizeof(Control) / Tensor::kElementBytes);
}

}  // namespace weft
