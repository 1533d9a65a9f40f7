#include "weft/models/report/metric_tables.h"

#include <fmt/core.h>

#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {
namespace {

nlohmann::ordered_json scores_json(const Metrics& metrics, const Metrics& baseline) {
  nlohmann::ordered_json json{{"rows", metrics.rows}};
  nlohmann::ordered_json constant = nlohmann::ordered_json::object();
  for (const auto& [name, value] : metrics.named()) {
    json[name] = value;
    if (name.ends_with(".rows")) json[name] = static_cast<u64>(value);
  }
  for (const auto& [name, value] : baseline.named()) {
    if (!name.ends_with(".rows")) constant[name] = value;
  }
  json["baseline"] = constant;
  return json;
}

}  // namespace

std::string to_json(const Evaluation& evaluation) {
  nlohmann::ordered_json json = scores_json(evaluation.metrics, evaluation.baseline);
  json["rows_without_target"] = evaluation.input.rows_without_target;
  json["rows_with_unknown_label"] = evaluation.input.rows_with_unknown_label;
  auto& unseen = json["unseen_ids"] = nlohmann::ordered_json::object();
  for (const auto& [column, count] : evaluation.input.unseen_ids) unseen[column] = count;
  for (const GroupEvaluation& group : evaluation.groups) {
    nlohmann::ordered_json entry{{"value", group.value}};
    entry.update(scores_json(group.metrics, group.baseline));
    json["groups"].push_back(std::move(entry));
  }
  return json_text(json);
}

std::string metric_text(const Metrics& metrics, const std::string& name) {
  const std::optional<double> value = metrics.find(name);
  return value ? fmt::format("{:.{}f}", *value, name.ends_with(".rows") ? 0 : 6) : "";
}

TextTable groups_table(const Evaluation& evaluation, const std::string& column) {
  const std::string lowered_metric = evaluation.metrics.objective_name();
  const auto metrics = evaluation.metrics.named();
  TextTable table{.header = {printable(column), "rows"}};
  for (const auto& [name, value] : metrics) {
    table.header.push_back(printable(name));
    if (name == lowered_metric) table.header.emplace_back("constant");
  }
  for (const GroupEvaluation& group : evaluation.groups) {
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {group.value.empty() ? "(empty)" : printable(group.value),
           std::to_string(group.metrics.rows)};
    for (const auto& [name, value] : metrics) {
      const std::string text = metric_text(group.metrics, name);
      row.push_back(text.empty() ? "-" : text);
      if (name == lowered_metric) row.push_back(metric_text(group.baseline, name));
    }
  }
  return table;
}

}  // namespace weft
