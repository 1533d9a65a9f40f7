#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/bench/results/compare.h"

// Many results in a figure or a sentence.
namespace weft::bench {

/// A geometric mean over some cases.
struct Summary {
  Interval mean;
  u64 cases = 0;
  bool disturbed = false;
  bool adjusted = false;  ///< For the drift of one machine.
};

/// Of thousands of samples a second, in seven training cases of the `card` suite. Absent unless the
/// run timed them all.
std::optional<Summary> score_of(const ResultSet& run);
/// "312 ± 2%", or nothing.
std::string score_text(const ResultSet& run);
/// A row for each run that has a score, highest first.
TextTable score_table(const std::vector<ResultSet>& runs);

/// Over the training cases that both timed, or over all if there are none.
std::optional<Summary> mean_speed(const ResultSet& run, const ResultSet& baseline);

/// Which run is the fastest, and by how much.
std::string speed_verdict(const std::vector<ResultSet>& runs);

}  // namespace weft::bench
