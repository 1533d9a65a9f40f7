#pragma once

#include "weft/runtime/threads.h"

namespace weft {

/// A read-only matrix in host memory. Swapping the strides transposes it.
struct HostMatrix {
  const float* data = nullptr;
  u64 row_stride = 0;
  u64 column_stride = 1;

  HostMatrix transposed() const { return {data, column_stride, row_stride}; }
  HostMatrix at(u64 row, u64 column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// c[m×n] = finish(a[m×k] · b[k×n]). One stride of `a` and one of `b` must be 1.
/// `finish` adds the old c, adds the bias, applies ReLU and applies the mask, each if asked for.
struct HostGemm {
  u64 m = 0;
  u64 n = 0;
  u64 k = 0;
  HostMatrix a;
  HostMatrix b;
  float* c = nullptr;
  u64 c_stride = 0;
  bool accumulate = false;
  const float* bias = nullptr;  ///< One for each column.
  bool relu = false;
  const float* mask = nullptr;  ///< Zeroes c wherever this m×n matrix is not positive.
  u64 mask_stride = 0;
  bool keeps_fp32 = false;           ///< Whatever the device's precision.
  const ResultSink* sink = nullptr;  ///< Gets those rows of c that it suits to hand over.
};

/// What a device that computes in host memory offers to tuned kernels.
class Host {
 public:
  virtual ~Host() = default;

  /// On all threads. The bits of the result do not depend on how many there are.
  virtual void gemm(const HostGemm& problem) = 0;
  /// On the calling thread, for use inside a task.
  virtual void gemm_in_task(const HostGemm& problem) = 0;
};

}  // namespace weft
