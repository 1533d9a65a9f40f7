#pragma once

#include "weft/ops/image/convolution.h"

// Convolutions as implicit products, which copy no window. They check nothing.
namespace weft::gpu_form {

u64 convolution_scratch(const Convolution& shape, u64 images);

void convolve(Device& device, const Convolution& shape, const Tensor& x, const Tensor& weights,
              const Tensor& bias, bool relu, const Tensor& y);

/// All but the bias's gradient.
void convolve_backward(Device& device, const Convolution& shape, const Tensor& x,
                       const Tensor& weights, const Tensor& dy,
                       const ConvolutionGradients& gradients, const Tensor& scratch);

}  // namespace weft::gpu_form
