#pragma once

#include "weft/ops/embedding/host_view.h"

namespace weft::cpu {

/// Embedding::lookup.
void look_up(const EmbeddingSetup& setup, const HostView& view, const Tensor& output);

}  // namespace weft::cpu
