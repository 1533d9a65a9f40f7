#include "weft/data/infer/target_roles.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft {
namespace {

/// A list is cut at its commas, so the quantiles after a loss's first come as entries of their own.
std::vector<std::string> joined_losses(const std::vector<std::string>& entries) {
  std::vector<std::string> losses;
  for (const std::string& entry : entries) {
    const bool is_number = entry.find_first_not_of("0123456789.e- ") == std::string::npos;
    const size_t colon = entry.rfind("quantile:");
    const std::string start = colon == std::string::npos ? "" : entry.substr(0, colon + 9);
    if (!losses.empty() && (is_number || (!start.empty() && losses.back().starts_with(start)))) {
      losses.back() += "," + entry.substr(start.size());
    } else {
      losses.push_back(entry);
    }
  }
  return losses;
}

Task task_named(const std::string& name) {
  const auto* const found = std::ranges::find(kTaskNames, lowered(name));
  require(found != std::end(kTaskNames) && lowered(name) != "ranking",
          "a task is binary, multiclass, regression or multilabel, not {}", shown(name));
  return static_cast<Task>(found - std::begin(kTaskNames));
}

class TargetAssigner {
 public:
  explicit TargetAssigner(const RowOrigin& origin) : origin_(origin) {}

  TargetRoles assign(const ColumnOptions& options) {
    find_columns(options);
    set_tasks(options);
    for (const std::string& text : joined_losses(options.loss))
      set_loss(named_entry(text, "--loss"));
    for (const std::string& text : options.positive) roles_.positive.push_back(entry_of(text));
    for (const std::string& text : options.class_weight) {
      // In y=2, the label may be spelt like the target.
      const TargetEntry entry = entry_of(text);
      const bool is_whole = entry.value == "balanced" || entry.value.find('=') != std::string::npos;
      roles_.class_weight.push_back(is_whole ? entry : TargetEntry{std::nullopt, text});
    }
    return std::move(roles_);
  }

 private:
  void find_columns(const ColumnOptions& options) {
    require(!options.target.empty() || origin_.is_sparse,
            "--target must name the column to predict; {} has: {}", origin_.name,
            listed(origin_.columns.all()));
    const bool is_one = options.target.empty() || origin_.columns.find(options.target);
    for (const std::string& name :
         is_one ? std::vector{options.target} : split_list(options.target)) {
      const u32 column = options.target.empty() ? 0 : origin_.index_of(name, "--target names");
      require(roles_.of(column) == nullptr, "--target names {} twice", shown(name));
      roles_.each.push_back({column, options.task, {}, origin_.stated_of(column).labels});
    }
  }

  TargetEntry entry_of(const std::string& text) const {
    for (size_t equals = text.find('='); equals != std::string::npos;
         equals = text.find('=', equals + 1)) {
      const auto column = origin_.columns.find(text.substr(0, equals));
      if (const TargetRole* role = column ? roles_.of(*column) : nullptr)
        return {static_cast<u32>(role - roles_.each.data()), text.substr(equals + 1)};
    }
    return {std::nullopt, text};
  }

  /// For an option whose values have no = of their own.
  TargetEntry named_entry(const std::string& text, const char* flag) const {
    TargetEntry entry = entry_of(text);
    const size_t equals = entry.value.rfind('=');
    require(equals == std::string::npos, "{} names {}, which is not a target", flag,
            shown(entry.value.substr(0, equals)));
    return entry;
  }

  void set_tasks(const ColumnOptions& options) {
    for (u32 index = 0; index < options.tasks.size(); ++index) {
      const TargetEntry entry = named_entry(options.tasks[index], "--tasks");
      require(entry.target || options.tasks.size() == roles_.each.size(),
              "there are {} and {}; give one for each, or write TARGET=TASK",
              counted(options.tasks.size(), "task"), counted(roles_.each.size(), "target"));
      roles_.each[entry.target.value_or(index)].task = task_named(entry.value);
    }
  }

  void set_loss(const TargetEntry& entry) {
    const bool is_shared = !entry.target && roles_.each.size() > 1;
    TargetRole& role = roles_.each[entry.target.value_or(0)];
    std::optional<Loss>& loss = is_shared ? roles_.loss_of_numbers : role.loss;
    require(!loss, "--loss gives one target two losses; write TARGET=LOSS for each");
    loss = Loss::parse(entry.value);
    if (is_shared) return;
    require(role.task.value_or(Task::regression) == Task::regression,
            "--loss {} is for regression, and the task of {} is {}", loss->text(),
            shown(origin_.columns.all()[role.column]),
            kTaskNames[static_cast<size_t>(role.task.value_or(Task::regression))]);
    role.task = Task::regression;
  }

  const RowOrigin& origin_;
  TargetRoles roles_;
};

}  // namespace

const TargetRole* TargetRoles::of(u32 column) const {
  const auto found = std::ranges::find(each, column, &TargetRole::column);
  return found == each.end() ? nullptr : &*found;
}

TargetRoles assign_target_roles(const ColumnOptions& options, const RowOrigin& origin) {
  return TargetAssigner(origin).assign(options);
}

void check_losses(const std::vector<std::string>& entries) {
  for (const std::string& entry : joined_losses(entries))
    Loss::parse(entry.substr(entry.rfind('=') + 1));
}

}  // namespace weft
