#include "weft/data/infer/decide_targets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/data/infer/conventions.h"
#include "weft/data/infer/labels.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// The standard deviation of a normal distribution, over its median absolute deviation.
constexpr double kDeviationsInMad = 1.4826;

double median_of(std::vector<double>& values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// A few wild values would make all the others vanish on the scale of a standard deviation.
void scale_robustly(Target& target, std::vector<double> sample) {
  target.offset = median_of(sample);
  for (double& value : sample) value = std::abs(value - target.offset);
  std::erase(sample, 0.0);
  if (sample.empty()) return;
  const double scale = kDeviationsInMad * median_of(sample);
  if (scale > 1e-14 * std::abs(target.offset) && scale > 1e-300) target.scale = scale;
}

/// The size of a small value, if the values span orders of magnitude, and otherwise 0.
double small_size(std::vector<double> sample) {
  constexpr double kSpan = 100;
  for (double& value : sample) value = std::abs(value);
  std::erase(sample, 0.0);
  if (sample.empty()) return 0;
  std::ranges::sort(sample);
  const double small = sample[sample.size() / 20];
  const double large = sample[(sample.size() - 1) * 9 / 10];
  return large > kSpan * small && std::isfinite(sample.back() / small * 1e6) ? small : 0;
}

/// The same summary as a column of numbers has, of one that was read as labels.
TargetSummary as_numbers(const RawColumn& column, TargetSummary summary, const Loss& loss) {
  const std::vector<double>& weights = summary.label_weights;
  for (u32 code = 1; code < weights.size(); ++code) {
    const double value = finite_label_value(column, code);
    if (value < 0 && loss.has_log_link()) {
      fail(ErrorCode::bad_input, "the target {} is {}, but --loss {} needs zero or more",
           shown(column.plan.name), label_example(column, code), loss.text());
    }
    summary.least = std::min(summary.least, value);
    summary.mean += value * weights[code] / summary.rows;
  }
  for (u32 code = 1; code < weights.size(); ++code) {
    summary.deviation +=
        std::pow(finite_label_value(column, code) - summary.mean, 2) * weights[code];
  }
  summary.deviation = std::sqrt(summary.deviation / summary.rows);
  for (double& code : summary.sample) code = finite_label_value(column, static_cast<u32>(code));
  return summary;
}

void settle_regression(Target& target, const TargetSummary& summary, ReadingRules rules,
                       Notes& notes) {
  const double deviation = summary.deviation;
  target.offset = summary.mean;
  target.scale = deviation > 1e-14 * std::abs(summary.mean) && deviation > 1e-300 ? deviation : 1;
  if (target.loss.kind == Loss::Kind::standard) {
    const auto is_whole = [](double value) { return value == std::trunc(value); };
    const auto zeros = static_cast<u64>(std::ranges::count(summary.sample, 0.0));
    target.never_negative = summary.least >= 0 && std::ranges::all_of(summary.sample, is_whole);
    if (target.never_negative && 5 * zeros >= summary.sample.size()) {
      notes.push_back(fmt::format(
          "the target {} looks like a count, so no forecast is below 0; try --loss poisson too",
          shown(target.name)));
    } else if (summary.least >= 0 && small_size(summary.sample) > 0) {
      notes.push_back(
          fmt::format("the target {} spans orders of magnitude, and the squared error heeds only "
                      "its large values; --loss tweedie or mae serves the small ones too",
                      shown(target.name)));
    }
  } else if (target.loss.has_log_link()) {
    if (!(summary.mean > 0)) {
      fail(ErrorCode::bad_input,
           "the target {} is 0 in every training row, so there is nothing to learn",
           shown(target.name));
    }
    target.offset = 0;
    // With a mean far above the deviation, each step would change the prediction by many of them.
    target.scale = std::max(deviation, summary.mean / 4);
  } else {
    std::vector<double> sample = summary.sample;
    // On one scale for all, the network's least error would be more than the small values.
    if (target.loss.follows_order() && rules >= ReadingRules::schema4)
      target.log_unit = small_size(sample);
    if (target.log_unit > 0) {
      target.scale = 1;
      for (double& value : sample) value = std::asinh(value / target.log_unit);
    }
    scale_robustly(target, std::move(sample));
    target.never_negative = summary.least >= 0;
    if (target.loss.kind == Loss::Kind::huber && target.loss.parameters.empty())
      target.loss = Loss::parse(fmt::format("huber:{:.3g}", target.scale));
  }
}

/// Takes a target's classes through the options that name them.
class ClassOptions {
 public:
  ClassOptions(const TargetRoles& roles, const RawTable& table, const Statistics& statistics,
               std::vector<Target>& targets)
      : roles_(roles), table_(table), statistics_(statistics), targets_(targets) {}

  void apply() {
    for (const TargetEntry& entry : roles_.positive) {
      apply_where_it_fits(entry, "--positive", entry.value, "a binary target",
                          [&](u32 index) { return set_positive(targets_[index], entry.value); });
    }
    for (const TargetEntry& entry : roles_.class_weight) {
      if (lowered(entry.value) == "balanced") {
        apply_where_it_fits(entry, "--class-weight", "", "a target",
                            [&](u32 index) { return balance(index); });
        continue;
      }
      const size_t equals = entry.value.rfind('=');
      const double weight = read_number(trimmed(entry.value.substr(equals + 1))).under(false);
      require(equals != std::string::npos && weight >= 1e-9 && weight <= 1e9,
              "--class-weight takes balanced, or LABEL=X with X from 1e-9 to 1e9, not {}",
              shown(entry.value));
      const std::string label(trimmed(entry.value.substr(0, equals)));
      apply_where_it_fits(entry, "--class-weight", label, "a target",
                          [&](u32 index) { return weigh(targets_[index], label, weight); });
    }
    for (u32 index = 0; index < targets_.size(); ++index) normalize(index);
  }

 private:
  void apply_where_it_fits(const TargetEntry& entry, const char* flag, const std::string& label,
                           const char* kind, FunctionRef<bool(u32)> apply) const {
    bool fits = false;
    std::vector<std::string> classes;
    for (u32 index = 0; index < targets_.size(); ++index) {
      if (!entry.may_be_for(index)) continue;
      fits |= apply(index);
      classes.insert(classes.end(), targets_[index].classes.begin(), targets_[index].classes.end());
    }
    require(!classes.empty(), "{} needs a target with classes, and this one is a regression", flag);
    require(fits, "{} names {}, which is no class of {}; the classes are: {}", flag, shown(label),
            kind, listed(classes));
  }

  static bool set_positive(Target& target, const std::string& label) {
    const auto found = LabelEncoder(target).find(label);
    if (target.task != Task::binary || !found) return false;
    if (*found == 0) std::swap(target.classes[0], target.classes[1]);
    return true;
  }

  static u64 weight_count(const Target& target) {
    return target.classes.size() * (target.task == Task::multilabel ? 2 : 1);
  }

  static bool weigh(Target& target, const std::string& label, double weight) {
    const auto found = LabelEncoder(target).find(label);
    if (!found) return false;
    target.class_weights.resize(weight_count(target), 1);
    target.class_weights[target.task == Task::multilabel ? 2 * *found + 1 : *found] = weight;
    return true;
  }

  /// The share of the training rows that each class weight is for.
  std::vector<double> shares(u32 index) const {
    const Target& target = targets_[index];
    const RawColumn& column = table_.columns[table_.plan.targets[index]];
    const TargetSummary& summary = statistics_.columns[table_.plan.targets[index]].target;
    const bool is_list = target.task == Task::multilabel;
    const LabelEncoder labels(target);
    std::vector<double> result(weight_count(target));
    for (u32 code = 1; code < summary.label_weights.size(); ++code) {
      const u32 label = labels.find(column.dictionary.text(code)).value_or(0);
      result[is_list ? 2 * label + 1 : label] += summary.label_weights[code] / summary.rows;
    }
    for (size_t i = 0; is_list && i < result.size(); i += 2)
      result[i] = std::max(1 - result[i + 1], 0.0);
    return result;
  }

  bool balance(u32 index) {
    const double one_row = 1.0 / statistics_.columns[table_.plan.targets[index]].target.rows;
    if (targets_[index].classes.empty()) return false;
    targets_[index].class_weights = shares(index);
    for (double& weight : targets_[index].class_weights) weight = 1 / std::max(weight, one_row);
    return true;
  }

  /// They average 1 over the rows, as sample weights do, so that only their ratios matter.
  void normalize(u32 index) {
    std::vector<double>& weights = targets_[index].class_weights;
    if (weights.empty()) return;
    const std::vector<double> parts = shares(index);
    const size_t together = targets_[index].task == Task::multilabel ? 2 : weights.size();
    for (size_t first = 0; first < weights.size(); first += together) {
      const std::span<double> own = std::span(weights).subspan(first, together);
      const double mean = std::inner_product(own.begin(), own.end(), &parts[first], 0.0);
      for (double& weight : own) weight /= mean;
    }
  }

  const TargetRoles& roles_;
  const RawTable& table_;
  const Statistics& statistics_;
  std::vector<Target>& targets_;
};

}  // namespace

std::vector<Target> decide_targets(const RawTable& table, const Statistics& statistics,
                                   const ColumnRoles& roles, Notes& notes) {
  std::vector<Target> targets;
  bool uses_shared_loss = false;
  for (const TargetRole& role : roles.targets.each) {
    const u32 index = table.plan.targets[targets.size()];
    const RawColumn& column = table.columns[index];
    const TargetSummary& summary = statistics.columns[index].target;
    check_text(column);
    if (summary.rows == 0) {
      fail(ErrorCode::bad_input, "the target {} has no value in any training row",
           shown(column.plan.name));
    }
    Target& target = targets.emplace_back(Target{column.plan.name, Task::regression});
    if (column.plan.has_ids()) {
      const bool is_categorical = roles.columns[role.column].type == CellType::id;
      decide_classes(column, statistics.columns[index].id_counts, role.task, is_categorical,
                     table.rows, target, notes);
    }
    if (target.task != Task::regression) {
      target.labels = role.labels;
      continue;
    }
    uses_shared_loss |= !role.loss;
    target.loss = roles.targets.loss_of(role);
    settle_regression(target,
                      column.plan.has_ids() ? as_numbers(column, summary, target.loss) : summary,
                      table.plan.rules, notes);
  }
  require(uses_shared_loss || !roles.targets.loss_of_numbers,
          "--loss is for regression, and fits none of the targets; name one, as in {}={}",
          targets[0].name, roles.targets.loss_of_numbers.value_or(Loss()).text());
  ClassOptions(roles.targets, table, statistics, targets).apply();
  return targets;
}

}  // namespace weft
