#include "weft/models/outputs.h"

#include <algorithm>

#include "weft/data/read/column_names.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

std::string output_name(const Schema& schema, const Target& target, std::string_view name) {
  return schema.targets().size() == 1 ? std::string(name) : fmt::format("{}.{}", target.name, name);
}

std::vector<std::string> prediction_names(const Schema& schema) {
  std::vector<std::string> names;
  for (const Target& target : schema.targets()) {
    const auto add = [&](std::string_view name) {
      names.push_back(output_name(schema, target, name));
    };
    for (const std::string& label : target.classes) add("p_" + label);
    if (target.task != Task::regression) continue;
    if (target.predictions() == 1) {
      add("prediction");
    } else {
      for (const double quantile : target.loss.parameters) add(fmt::format("q_{}", quantile));
    }
  }
  return names;
}

Decider::Decider(Schema schema, const std::vector<std::string>& thresholds)
    : schema_(std::move(schema)), thresholds_(schema_.targets().size()) {
  const std::vector<Target>& targets = schema_.targets();
  std::vector<std::string> names;
  u64 first = 0;
  for (const Target& target : targets) {
    names.push_back(target.name);
    firsts_.push_back(std::exchange(first, first + target.predictions()));
  }
  for (const std::string& entry : thresholds) {
    const Assignment given = split_assignment(entry);
    const double value = parse_amount("--threshold", given.value);
    require(value <= 1, "--threshold is a probability, from 0 to 1, not {}", given.value);
    const std::optional<u32> named = ColumnNames(names).find(given.name);
    require(given.name.empty() || named, "--threshold names {}, but the model's targets are: {}",
            shown(given.name), listed(names));
    bool fits = false;
    for (u32 index = 0; index < targets.size(); ++index) {
      const Task task = targets[index].task;
      if (task != Task::binary && task != Task::multilabel) continue;
      if (!given.name.empty() && named != index) continue;
      fits = true;
      if (!given.name.empty() || !thresholds_[index]) thresholds_[index] = value;
    }
    const Target& other = targets[given.name.empty() ? 0 : named.value_or(0)];
    require(fits, "--threshold needs a binary or multi-label target, and {} is {}",
            shown(other.name), name_of(other.task));
  }
}

std::vector<u32> Decider::classes(u64 target, std::span<const double> row) const {
  const Target& own = schema_.targets().at(target);
  require(own.task != Task::regression, "the target {} has no classes", shown(own.name));
  require(row.size() >= firsts_[target] + own.predictions(), "a row of {} predictions is too short",
          row.size());
  const std::span<const double> chances = row.subspan(firsts_[target], own.predictions());
  const std::optional<double> least = thresholds_[target];
  if (own.task != Task::multilabel) {
    if (least) return {chances[1] >= *least ? 1U : 0U};
    return {static_cast<u32>(std::ranges::max_element(chances) - chances.begin())};
  }
  std::vector<u32> chosen;
  for (u32 index = 0; index < chances.size(); ++index) {
    if (least ? chances[index] >= *least : chances[index] > 0.5) chosen.push_back(index);
  }
  return chosen;
}

std::string Decider::label(u64 target, std::span<const double> row) const {
  std::string text;
  for (const u32 index : classes(target, row)) {
    const Target& own = schema_.targets()[target];
    text += (text.empty() ? "" : own.separator) + own.classes[index];
  }
  return text;
}

}  // namespace weft
