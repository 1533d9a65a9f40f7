#pragma once

#include "weft/cli/command_line.h"

// What the commands for all models do with a ranking model.
namespace weft::cli {

/// --top, --keep-seen and --only.
std::vector<Flag> ranking_flags(const std::string& group);

int run_ranking_eval(const Arguments& arguments);
int run_ranking_info(const Arguments& arguments);

}  // namespace weft::cli
