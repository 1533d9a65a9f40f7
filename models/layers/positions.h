#pragma once

#include <optional>

#include "weft/models/network.h"

// What those who cut rows into batches must know of a network on packed sequences.
namespace weft {

/// Which of the input's numbers a value is, if it is one.
std::optional<u64> number_behind(const Network& network, Value value);

/// The number that holds the rows' positions, if the network has a layer on sequences.
std::optional<u64> position_number(const Network& network);

/// The rows in each of the data's sequences, or 0 if they differ. Without sequences it is 1.
u64 common_sequence_length(const Network& network, const Dataset& data);

/// The most rows from `first` on, of up to `count`, that end where a sequence does.
u64 whole_sequences(const Network& network, const Dataset& data, u64 first, u64 count);

}  // namespace weft
