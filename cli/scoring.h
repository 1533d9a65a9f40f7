#pragma once

#include "weft/cli/command_line.h"
#include "weft/models/model.h"

// What the commands that run a model on a file have in common.
namespace weft::cli {

std::vector<Flag> scoring_flags(const std::vector<Flag>& own);

struct Scoring {
  Model model;
  Source source;
};

Scoring open_scoring(const Arguments& arguments);
void report_input(const EncodeSummary& input);

inline Flag model_argument() {
  return {"MODEL", Takes::argument, "", "A model that `weft train` saved"};
}

inline Flag threshold_flag() {
  return {"threshold", Takes::values, "[COL=]X",
          "Choose the positive class, or a label, from this probability on"};
}

}  // namespace weft::cli
