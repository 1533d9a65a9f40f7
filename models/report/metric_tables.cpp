#include "weft/models/report/metric_tables.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "weft/data/read/cell_values.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"
#include "weft/support/units.h"

namespace weft {
namespace {

/// Appended, since setting a key would search all those before it.
void add_scores(nlohmann::ordered_json& record, const Metrics& metrics, const Metrics& baseline) {
  record["rows"] = metrics.rows;
  auto& scores = record.get_ref<nlohmann::ordered_json::object_t&>();
  for (const auto& [name, value] : metrics.named()) {
    scores.emplace_back(name, value);
    if (name.ends_with(".rows")) scores.back().second = static_cast<u64>(value);
  }
  nlohmann::ordered_json::object_t others;
  for (const auto& [name, value] : baseline.named()) {
    if (!name.ends_with(".rows")) others.emplace_back(name, value);
  }
  record["baseline"] = std::move(others);
}

}  // namespace

std::string to_json(const Evaluation& evaluation) {
  nlohmann::ordered_json json;
  add_scores(json, evaluation.metrics, evaluation.baseline);
  json["rows_without_target"] = evaluation.input.rows_without_target;
  json["rows_with_unknown_label"] = evaluation.input.rows_with_unknown_label;
  auto& unseen = json["unseen_ids"] = nlohmann::ordered_json::object();
  for (const auto& [column, count] : evaluation.input.unseen_ids) unseen[column] = count;
  for (const GroupEvaluation& group : evaluation.groups) {
    nlohmann::ordered_json entry{{"value", group.value}};
    add_scores(entry, group.metrics, group.baseline);
    json["groups"].push_back(std::move(entry));
  }
  return json_text(json);
}

std::map<std::string, std::string> metric_texts(const Metrics& metrics) {
  std::map<std::string, std::string> texts;
  for (const auto& [name, value] : metrics.named())
    texts[name] = as_figure(value, name.ends_with(".rows") ? 0 : 6);
  return texts;
}

void check_group_count(u64 groups, const std::string& column) {
  constexpr u64 kMostGroups = 100'000;
  if (groups <= kMostGroups) return;
  fail(ErrorCode::bad_input, "--by names {}, which has more than the limit of {} values",
       shown(column), kMostGroups);
}

void sort_groups(std::vector<GroupEvaluation>& groups) {
  std::ranges::sort(groups, {}, [](const GroupEvaluation& group) {
    const double number = group.value.empty() ? NAN : read_number(group.value).under(false);
    return std::pair<double, std::string_view>(std::isnan(number) ? INFINITY : number, group.value);
  });
}

TextTable groups_table(const Evaluation& evaluation, const std::string& column) {
  const std::string lowered_metric = evaluation.metrics.objective_name();
  const auto metrics = evaluation.metrics.named();
  TextTable table{.header = {printable(column), evaluation.metrics.has_loss() ? "rows" : "users"}};
  for (const auto& [name, value] : metrics) {
    table.header.push_back(printable(name));
    if (name == lowered_metric) table.header.emplace_back("baseline");
  }
  for (const GroupEvaluation& group : evaluation.groups) {
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {group.value.empty() ? "(empty)" : printable(group.value),
           std::to_string(group.metrics.rows)};
    auto texts = metric_texts(group.metrics);
    for (const auto& [name, value] : metrics) {
      row.push_back(texts[name].empty() ? "-" : texts[name]);
      if (name == lowered_metric) row.push_back(metric_texts(group.baseline)[name]);
    }
  }
  return table;
}

}  // namespace weft
