#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/bench/workloads/workloads.h"

namespace weft::bench {

/// Some fields of a Case, each with the values it takes. It stands for every combination of them.
using CaseGrid = std::vector<std::pair<std::string, std::vector<std::string>>>;

struct Suite {
  std::string name;
  std::vector<CaseGrid> grids;
  Timing timing;
  bool selftest = false;            ///< Whether each device takes the self-test first.
  std::optional<Workload> network;  ///< What the cases of workload "like" train.
};

std::vector<std::string> suite_names();

/// The built-in suite of that name, or else the one in that file.
Suite find_suite(const std::string& name);

/// The suite's cases. `overrides` replaces the fields that it names, except that its workloads
/// choose among the grids that name one.
std::vector<Case> expand(const Suite& suite, const CaseGrid& overrides = {});

}  // namespace weft::bench
