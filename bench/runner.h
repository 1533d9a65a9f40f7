#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/bench/profile/profile.h"
#include "weft/bench/timing.h"
#include "weft/runtime/communicator.h"
#include "weft/runtime/registry.h"

namespace weft::bench {

struct Plan {
  std::vector<Case> cases;
  Timing timing;
  std::string label;
  bool profile = false;
  bool selftest = false;
  /// The user's own rows and network, for the cases that bear its name.
  std::optional<Workload> own;
  std::vector<std::string> notes;  ///< What had to be assumed.
};

struct RunHooks {
  /// Asked between runs. After it says so, the round in hand is dropped and no other starts.
  std::function<bool()> interrupted = [] { return false; };
  /// Hears of all results so far, when there is one more, and when all have had another round.
  /// Nothing is being timed then.
  std::function<void(const ResultFile&)> progress = [](const ResultFile&) {};
  std::function<void(const std::string&)> note = [](const std::string&) {};
  std::function<std::shared_ptr<Device>(std::string_view, const DeviceOptions&)> open = open_device;
  /// The `weft` command, in which the self-test runs.
  std::string program;
  /// Hears what is about to run.
  std::function<void(const std::string&)> status = [](const std::string&) {};
  Trace* trace = nullptr;       ///< Receives the profiled steps.
  Communicator* job = nullptr;  ///< With one, the cases are trained on its ranks.
};

/// `names`, or else what WEFT_BACKEND says.
std::vector<std::string> backends_asked_for(std::vector<std::string> names);
/// The ids of the devices that `names` stand for, where a bare backend means all of its devices.
/// Without names they are those of WEFT_BACKEND, or else all there are.
std::vector<std::string> choose_devices(std::vector<std::string> names);

/// Fills in what the cases leave open and drops repeats. Throws if one cannot be right.
std::vector<Case> resolve_cases(const Plan& plan);

Workload workload_named(const Plan& plan, const std::string& name);
/// With its label, its date and the build, and no more.
Result blank_result(const Plan& plan, const Case& spec, const Device& host);
void describe_device(Result& result, const DeviceInfo& info);

/// Gives each case on each device a round in turn, until all have enough, and adds the results to
/// `file`. A case that goes wrong is a result too.
ResultFile run_plan(const Plan& plan, const std::vector<std::string>& devices,
                    const RunHooks& hooks = {}, ResultFile file = {});

}  // namespace weft::bench
