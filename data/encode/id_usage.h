#pragma once

#include <vector>
#include "weft/data/dataset.h"
#include "weft/data/schema_state.h"

namespace weft {

/// Skews are multiples of this, from 0 to kMostSkew.
constexpr double kSkewStep = 1.0 / 32;
constexpr double kMostSkew = 8;

/// The ranks from `first` on, which are equally frequent, and their share of all lookups.
struct RankOctave {
  u64 first = 0;
  u64 count = 0;
  double share = 0;
};

/// Zipf's law over `rows` ranks, in steps: each doubling of the rank divides an id's frequency by
/// 2^skew. Every machine computes the same bits.
std::vector<RankOctave> zipf_octaves(u64 rows, double skew);

/// Sets the usage of each field, from a sample of the rows.
void measure_id_usage(Schema::State& state, const Dataset& data);

}  // namespace weft
