#pragma once

#include "weft/ops/interaction/interaction.h"

namespace weft::cpu {

void pair_products(Device& device, const Tensor& x, u32 width, const Tensor& y);
void pair_products_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                            const Tensor& x_gradient, bool accumulate);
void pair_dots(Device& device, const Tensor& x, u32 width, const Tensor& y);
void pair_dots_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                        const Tensor& x_gradient, bool accumulate);

}  // namespace weft::cpu
