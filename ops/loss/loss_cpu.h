#pragma once

#include "weft/ops/loss/loss.h"

namespace weft::cpu {

void loss(Threads& threads, LossKind kind, const Tensor& outputs, const Tensor& targets,
          const Tensor& weights, const Tensor& control, const Tensor& gradient,
          const Tensor& history);

}  // namespace weft::cpu
