#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/describe.h"
#include "weft/bench/runner.h"

// Training on several ranks, against one.
namespace weft::bench {

/// Whether any case names ranks or a strategy.
bool measures_scaling(const std::vector<Case>& cases);
/// How many ranks to start for these cases on this machine.
u32 ranks_to_launch(const std::vector<Case>& cases);

/// Every rank of the job calls it, and the first gets the results. A case's batch size is each
/// worker's, and its result's is their sum. A case that names no ranks runs on 2, 4, 8, … and all.
ResultFile run_scaling(const Plan& plan, const std::string& backend, Communicator& job,
                       const RunHooks& hooks);

/// The devices that `backends` list or, without any, the machine's GPUs. None unless that makes
/// several.
std::vector<std::string> devices_for_ranks(const std::vector<std::string>& backends);
/// The same in this process, with a thread for each of those devices.
ResultFile run_scaling(const Plan& plan, const std::vector<std::string>& devices,
                       const RunHooks& hooks);

/// The ranks that compute.
u64 workers_of(const Case& spec);
/// A result's case with one worker's batch, and no ranks.
Case for_each_worker(Case spec);
std::string describe_strategy(const Case& spec);

/// A row for each result of run_scaling, and the lines that explain it.
TextTable scaling_table(const std::vector<Result>& results);
/// For each case of two workers, whether the second pays. scaling_notes() opens with these.
std::vector<std::string> scaling_verdicts(const std::vector<Result>& results);
std::vector<std::string> scaling_notes(const std::vector<Result>& results);

}  // namespace weft::bench
