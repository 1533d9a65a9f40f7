#pragma once

#include "weft/data/infer/statistics.h"
#include "weft/data/load.h"

namespace weft {

struct RowPlaces {
  RowSplit held_out;
  std::vector<float> places;  ///< As TrainingData's.
  bool are_times = false;
};

/// Holds out random rows or, if a column is named, its latest rows or whole groups of it.
RowPlaces place_rows(const RawTable& table, const std::string& split_by,
                     const LoadOptions& options);

}  // namespace weft
