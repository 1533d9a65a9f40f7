#pragma once

#include "weft/ops/ranking/top_k.h"

namespace weft::cpu {

void top_k(Threads& threads, const Search& search, const Tensor& best, const Tensor& scores);

}  // namespace weft::cpu
