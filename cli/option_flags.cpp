#include "weft/cli/option_flags.h"

#include <algorithm>

#include "weft/support/byte_stream.h"

namespace weft::cli {

Flag flag_for(const OptionInfo& option) {
  Takes takes = option.value.empty() ? Takes::yes_or_no : Takes::value;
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
    const auto file = open_bytes(path);
    options.merge_json(file->read_all(), file->name());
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
    options.set(name, value);
  }
  return options;
}

}  // namespace weft::cli
