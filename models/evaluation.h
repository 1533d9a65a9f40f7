#pragma once

#include <string>
#include <vector>

#include "weft/data/load.h"
#include "weft/models/metrics.h"

namespace weft {

struct EvaluationOptions {
  std::string by;      ///< A column, for each of whose values the rows are scored apart too.
  std::string report;  ///< Where to write a page of charts.
};

struct GroupEvaluation {
  std::string value;
  Metrics metrics;
  Metrics baseline;
};

struct Evaluation {
  Metrics metrics;
  EncodeSummary input;
  /// Of the constant prediction that has the least loss on the same rows.
  Metrics baseline;
  std::vector<GroupEvaluation> groups;  ///< In the order of their values, numbers first.
};

/// What `weft eval --json` prints.
WEFT_API std::string to_json(const Evaluation& evaluation);

}  // namespace weft
