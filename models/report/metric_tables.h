#pragma once

#include <map>

#include "weft/models/evaluation.h"
#include "weft/support/text_table.h"

namespace weft {

/// Each metric by its name, to six decimals, or to none for a count of rows.
std::map<std::string, std::string> metric_texts(const Metrics& metrics);

/// Throws if `column`, which --by names, has too many values.
void check_group_count(u64 groups, const std::string& column);
/// By their values, numbers first.
void sort_groups(std::vector<GroupEvaluation>& groups);

/// A row for each group, with the baseline's value after the metric that training lowers.
TextTable groups_table(const Evaluation& evaluation, const std::string& column);

}  // namespace weft
