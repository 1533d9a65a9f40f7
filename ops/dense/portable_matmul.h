#pragma once

#include "weft/ops/dense/dense.h"

namespace weft {

/// matmul in one launch of Weft's own kernels, whatever library the device has. It checks nothing.
void portable_matmul(Device& device, const Tensor& a, const Tensor& b, const Tensor& c,
                     const MatmulOptions& options);

}  // namespace weft
