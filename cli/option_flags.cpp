#include "weft/cli/option_flags.h"

#include <algorithm>
#include <utility>

#include "weft/models/tuning/option_values.h"
#include "weft/support/file.h"
#include "weft/support/file_kinds.h"
#include "weft/support/text.h"
#include "weft/support/whole_file.h"

namespace weft::cli {
namespace {

constexpr u64 kMostConfigBytes = u64{4} << 20;

void warn_of_repeated_columns(const std::string& flag, const std::string& list) {
  std::map<std::string, std::string> by_column;
  for (const std::string& entry : split_list(list)) {
    std::string& known = by_column.try_emplace(split_assignment(entry).name, entry).first->second;
    warn_if_replaced(flag, std::exchange(known, entry), entry);
  }
}

}  // namespace

Flag flag_for(const OptionInfo& option) {
  Takes takes = option.value.empty() ? Takes::yes_or_no : Takes::value;
  if (option.is_list) takes = Takes::values;
  // The column that lost would be trained on as a feature.
  if (option.name == "target" || option.name == "weight") takes = Takes::one_value;
  if (option.name == "resume") takes = Takes::maybe_value;
  return {std::string(option.name), takes, std::string(option.value), std::string(option.help),
          std::string(option.group)};
}

void add_option_flags(std::vector<Flag>& flags,
                      const std::vector<std::string_view>& groups_or_names) {
  const auto is_listed = [&](std::string_view word) {
    return std::ranges::find(groups_or_names, word) != groups_or_names.end();
  };
  for (const OptionInfo& option : option_list()) {
    if (is_listed(option.group) || is_listed(option.name)) flags.push_back(flag_for(option));
  }
}

TrainOptions apply_option_flags(const Arguments& arguments, TrainOptions options) {
  for (const std::string& path : arguments.all("config")) {
    refuse_other_kinds(path, Wanted::config);
    options.merge_json(read_whole_file(path, kMostConfigBytes, "a config"), name_of_path(path));
  }
  for (const OptionInfo& option : option_list()) {
    const std::string name(option.name);
    if (!arguments.has(name)) continue;
    // A repeated list adds to itself; any other flag takes its last value.
    std::string value;
    for (const std::string& given : arguments.all(name)) {
      if (!option.is_list) value.clear();
      if (!value.empty()) value += ',';
      value += given;
    }
    // These may have several entries for one target, or for none.
    const bool repeats = is_one_of(name, "loss tasks positive class-weight");
    if (option.value.find("COL=") != std::string_view::npos && !repeats)
      warn_of_repeated_columns(name, value);
    options.set(name, value);
  }
  return options;
}

}  // namespace weft::cli
