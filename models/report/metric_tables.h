#pragma once

#include <map>

#include "weft/models/evaluation.h"
#include "weft/support/text_table.h"

namespace weft {

/// Each metric by its name, to six decimals, or to none for a count of rows.
std::map<std::string, std::string> metric_texts(const Metrics& metrics);

/// A row for each group, with the baseline's value after the metric that training lowers.
TextTable groups_table(const Evaluation& evaluation, const std::string& column);

}  // namespace weft
