#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/compare.h"

namespace weft::bench {

/// Results that differ in one size alone.
struct CurveSet {
  struct Curve {
    const ResultSet* run = nullptr;
    std::vector<const Result*> points;  ///< By size. At each size all curves have the same work.
  };

  Case shared;  ///< With that size 0.
  std::vector<Curve> curves;
};

/// The sets in which some run timed at least two values of `size`, such as &Case::batch_size.
std::vector<CurveSet> curves_along(const std::vector<ResultSet>& runs, u64 Case::*size);

/// For each pair of runs in a set along the batch size, a sentence on where one overtakes the
/// other.
std::vector<std::string> overtakings(const CurveSet& set);

}  // namespace weft::bench
