#pragma once

#include "weft/ops/image/max_pool.h"

namespace weft::cpu {

void max_pool(Threads& threads, const MaxPool& shape, const Tensor& x, const Tensor& y,
              const Tensor& choices);
void max_pool_backward(Threads& threads, const MaxPool& shape, const Tensor& choices,
                       const Tensor& dy, const Tensor& mask, const Tensor& dx, bool accumulate);

}  // namespace weft::cpu
