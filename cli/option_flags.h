#pragma once

#include <string_view>
#include <vector>

#include "weft/cli/command_line.h"
#include "weft/models/options.h"

namespace weft::cli {

Flag flag_for(const OptionInfo& option);

/// Appends a flag for each training option whose group or own name is listed.
void add_option_flags(std::vector<Flag>& flags,
                      const std::vector<std::string_view>& groups_or_names);

/// Applies --config, if given, and then the flags for training options, over `options`.
TrainOptions apply_option_flags(const Arguments& arguments, TrainOptions options = {});

}  // namespace weft::cli
