#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// A Device is also one of these if its library may be slower than the portable product.
class WEFT_API GemmContest {
 public:
  virtual ~GemmContest() = default;

  /// Whether the library should compute products like this one. `measure` finds out, and is called
  /// only if the device does not remember.
  virtual bool library_wins(const Gemm& problem, FunctionRef<bool()> measure) = 0;
};

/// Whether to offer the product to Device::gemm. `portable` queues it into the tensor it is given.
bool prefers_library(Device& device, const Gemm& problem,
                     FunctionRef<void(const Tensor& c)> portable);

}  // namespace weft
