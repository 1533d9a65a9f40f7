#pragma once

#include "weft/cli/command_line.h"
#include "weft/models/recommender.h"

// What the commands that run a model on a file have in common.
namespace weft::cli {

/// `Kind` is Model or Recommender.
template <class Kind>
struct Scoring {
  /// Checks the command's files, and opens its model on its device.
  static Scoring open(const Arguments& arguments);

  Kind model;
  Source source;
};

std::vector<Flag> scoring_flags(const std::vector<Flag>& own);
void report_input(const EncodeSummary& input);

/// --top, --keep-seen, --only, --where and --items, and the options that they give.
std::vector<Flag> ranking_flags(const std::string& group);
RecommendOptions recommend_options(const Arguments& arguments, const Scoring<Recommender>& scoring);

inline Flag model_argument() {
  return {"MODEL", Takes::argument, "", "A model that `weft train` saved"};
}

inline Flag threshold_flag() {
  return {"threshold", Takes::values, "[COL=]X",
          "Choose the positive class, or a label, from this probability on"};
}

}  // namespace weft::cli
