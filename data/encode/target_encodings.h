#pragma once

#include "weft/data/encode/crosses.h"

// Counts and mean targets of ids and of their combinations, as numeric inputs.
namespace weft {

/// One of a statistic's inputs to the network, from the sums of a key, or from none.
float encoding_input(const Schema::State& state, const TargetEncoding& encoding,
                     std::span<const float> sums, u64 index);
/// The same for a row with an id that is out of vocabulary.
float input_of_unknown(const Schema::State& state, const TargetEncoding& encoding, u64 index);

/// Writes the statistics of rows that are not among those tallied.
void look_up_encodings(const Schema::State& state, const CrossCoder& coder,
                       std::span<const u32> ids, std::span<float> numbers, u64 begin, u64 end);

/// Adds a statistic for each new name, such as "user" or "user*item", and then adds the training
/// rows to the tallies of all that the schema has. A training row's means leave out its own tenth
/// of the rows, so its target never reaches its inputs. Combinations that no row has had for
/// `forget_after` such calls are dropped, unless that is 0.
TrainingData with_target_encodings(const TrainingData& data, const std::vector<std::string>& names,
                                   u64 forget_after, Threads& threads);

}  // namespace weft
