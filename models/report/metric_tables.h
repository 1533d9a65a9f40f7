#pragma once

#include "weft/models/evaluation.h"
#include "weft/support/text_table.h"

namespace weft {

/// Six decimals, or none for a count of rows. Empty for a metric that is not there.
std::string metric_text(const Metrics& metrics, const std::string& name);

/// A row for each group, with the constant's value after the metric that training lowers.
TextTable groups_table(const Evaluation& evaluation, const std::string& column);

}  // namespace weft
