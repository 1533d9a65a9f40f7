#include "weft/data/infer/labels.h"

#include <algorithm>
#include <numeric>

#include "weft/data/limits.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// More distinct whole numbers than this mean regression.
constexpr u64 kMostNumberedClasses = 20;

/// True for a label that means yes, false for one that means no.
std::optional<bool> polarity(std::string_view label) {
  const std::string word = lowered(label);
  if (is_one_of(word, "1 yes y true t positive pos on")) return true;
  if (is_one_of(word, "0 -1 no n false f negative neg off")) return false;
  return std::nullopt;
}

constexpr size_t kLabelForms = 3;

/// From the exact to the loose.
std::array<std::string, kLabelForms> label_forms(std::string_view label) {
  const std::string key = label_key(label);
  return {std::string(label), key, lowered(plain_spelling(key).value_or(key))};
}

struct LabelClass {
  std::string name;
  u32 code;  ///< Of its first spelling.
  double value;
  u64 count = 0;
};

std::vector<LabelClass> find_classes(const RawColumn& column, const std::vector<u64>& counts) {
  TextMap<LabelClass> classes;
  for (u32 code = 1; code < column.dictionary.size(); ++code) {
    const std::string label(column.dictionary.text(code));
    const LabelClass spelling{label, code, read_number(label, column.rules).under(false)};
    LabelClass& own = classes.add(label_key(label, column.rules), spelling);
    own.count += counts[code];
    if (label.size() < own.name.size()) own = {label, own.code, spelling.value, own.count};
  }
  return std::move(classes.values);
}

void sort_classes(std::vector<LabelClass>& classes) {
  const auto rank = [&](const LabelClass& label) {
    const double value = label.value;
    const auto is_yes = classes.size() == 2 ? polarity(label_key(label.name)) : std::nullopt;
    const int side = !is_yes || !std::isnan(value) ? 0 : *is_yes ? 1 : -1;
    return std::tuple(side, std::isnan(value) ? INFINITY : value, std::string_view(label.name));
  };
  std::sort(classes.begin(), classes.end(), [&](auto& a, auto& b) { return rank(a) < rank(b); });
}

Task infer_task(const RawColumn& column, const std::vector<LabelClass>& classes,
                bool is_categorical, Notes& notes) {
  if (classes.size() <= 2) return Task::binary;
  if (is_categorical) return Task::multiclass;
  u64 numbers = 0;
  u64 words = 0;
  bool whole = true;
  for (const LabelClass& label : classes) {
    const double value = label.value;
    (std::isnan(value) ? words : numbers) += std::max<u64>(label.count, 1);
    whole &= std::isnan(value) || value == std::trunc(value);
  }
  if (words > 1 && 50 * words > numbers) return Task::multiclass;
  for (const LabelClass& label : classes) finite_label_value(column, label.code);

  if (!whole || classes.size() > kMostNumberedClasses) return Task::regression;
  const std::string& name = column.plan.name;
  const bool is_quantity = names_a_quantity(name);
  notes.push_back(fmt::format(
      "the target {} has {} different whole numbers, taken as {}", shown(name), classes.size(),
      is_quantity ? "regression; for classes, give --task multiclass"
                  : "classes; to predict a number, give --task regression"));
  return is_quantity ? Task::regression : Task::multiclass;
}

void check_labels(const RawColumn& column, const std::vector<LabelClass>& labels) {
  if (!labels.empty() && labels.size() <= kMaxLabels) return;
  fail(ErrorCode::bad_input, "the multi-label target {} has {}, and must have 1 to {}",
       shown(column.plan.name), counted(labels.size(), "label"), kMaxLabels);
}

void check_classes(const RawColumn& column, const std::vector<LabelClass>& classes, Task task,
                   u64 rows, Notes& notes) {
  const std::string target = shown(column.plan.name);
  if (classes.size() < 2) {
    fail(ErrorCode::bad_input, "the target {} is {} in every row, so there is nothing to learn",
         target, shown(classes[0].name));
  }
  const auto rarest = std::min_element(classes.begin(), classes.end(),
                                       [](auto& a, auto& b) { return a.count < b.count; });
  if (task == Task::binary && classes.size() > 2) {
    fail(ErrorCode::bad_input,
         "--task binary needs two labels, but the target {} has {}; the rarest is {}. Give --task "
         "multiclass, or list labels to skip in --missing",
         target, classes.size(), label_example(column, rarest->code));
  }
  if (classes.size() > kMaxClasses) {
    fail(
        ErrorCode::bad_input,
        "the target {} has {} labels, more than the limit of {} classes; check --target and --task",
        target, classes.size(), kMaxClasses);
  }
  if (rarest->count <= 1 && rows > 10 * classes.size()) {
    notes.push_back(fmt::format(
        "the label {} is in {} for training; if it is not a class, list it in --missing",
        label_example(column, rarest->code), counted(rarest->count, "row")));
  }
}

}  // namespace

std::string label_key(std::string_view label, ReadingRules rules) {
  if (label.size() > 1 && label.back() == '.') label.remove_suffix(1);
  if (label.starts_with('+') && read_number(label).valid()) label.remove_prefix(1);
  const std::string lower = lowered(label);
  if (is_one_of(lower, "yes no true false")) label = lower;
  return merged_id(label, rules).value_or(std::string(label));
}

std::string label_example(const RawColumn& column, u32 code) {
  const std::string label = shown(column.dictionary.text(code));
  return code < column.label_places.size() ? label + " at " + column.label_places[code] : label;
}

double finite_label_value(const RawColumn& column, u32 code) {
  const double value = read_number(column.dictionary.text(code), column.rules).under(false);
  if (!(std::abs(value) < 1e38)) {
    fail(ErrorCode::bad_input,
         "the target {} holds numbers, but also {}. To skip such rows, list the word in --missing; "
         "if it is a class, give --task multiclass",
         shown(column.plan.name), label_example(column, code));
  }
  return value;
}

void decide_classes(const RawColumn& column, const std::vector<u64>& counts,
                    std::optional<Task> task, bool is_categorical, u64 rows, Target& target,
                    Notes& notes) {
  std::vector<LabelClass> classes = find_classes(column, counts);
  if (column.plan.type == CellType::list) {
    target.task = Task::multilabel;
    target.separator = column.plan.separator;
    check_labels(column, classes);
  } else {
    target.task = task ? *task : infer_task(column, classes, is_categorical, notes);
    if (target.task == Task::regression) return;
    check_classes(column, classes, target.task, rows, notes);
  }
  sort_classes(classes);
  for (LabelClass& label : classes) target.classes.push_back(std::move(label.name));
}

LabelEncoder::LabelEncoder(const Target& target) : target_(target) {
  for (size_t form = 0; form < kLabelForms; ++form) {
    for (u32 index = 0; index < target.classes.size(); ++index)
      classes_.add(label_forms(target.classes[index])[form], index);
  }
}

std::optional<u32> LabelEncoder::find(std::string_view label) const {
  const auto forms = label_forms(label);
  for (const std::string& spelling : forms) {
    if (const std::optional<u32> found = classes_.find(spelling)) return found;
  }
  const auto is_yes = polarity(forms[1]);
  if (target_.task != Task::binary || !is_yes) return std::nullopt;
  const auto means = [&](u32 index) { return polarity(label_key(target_.classes[index])); };
  for (const u32 index : {0U, 1U}) {
    if (means(index) == *is_yes && means(1 - index) == !*is_yes) return index;
  }
  return std::nullopt;
}

float LabelEncoder::encode(const RawColumn& column, u32 code) const {
  if (target_.task == Task::regression)
    return static_cast<float>(target_.stored(finite_label_value(column, code)));
  const std::optional<u32> found = find(column.dictionary.text(code));
  return found ? static_cast<float>(*found) : NAN;
}

}  // namespace weft
