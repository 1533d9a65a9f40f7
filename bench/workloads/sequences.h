#pragma once

#include "weft/models/architectures.h"

namespace weft::bench {

/// The rows in each sequence of the `attention` and `lstm` workloads.
constexpr u32 kSequenceLength = 64;

/// The network of one of those, by the architecture's name. A row has an id and its position.
Network sequence_network(const Architecture& architecture, const InputShape& input);

}  // namespace weft::bench
