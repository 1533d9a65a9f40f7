#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/bench/runner.h"
#include "weft/bench/suites.h"
#include "weft/data/load.h"
#include "weft/models/options.h"

// The benchmark's front door, for the tool and for other languages.
namespace weft::bench {

/// All that `weft bench` can be asked to measure.
struct Request {
  std::string suite;  ///< A name or a file. Without one, the workloads at their own sizes.
  CaseGrid fields;    ///< These replace the suite's.
  std::vector<std::string> backends;
  std::optional<u64> runs;
  std::optional<double> seconds;
  std::optional<u64> steps;
  std::string label;
  bool profile = false;
  std::string image_folder;  ///< IDX files for `cnn`, in place of generated images.
  std::string like;          ///< A model file, whose network is timed in place of the workloads.
  /// The user's own rows, to measure in place of the workloads, and the model for them.
  std::optional<Source> source;
  TrainOptions options;

  /// Sets one of request_options(), or else a training option, as its flag would. `_` in a name may
  /// stand for `-`.
  void set(std::string_view name, std::string_view value);
};

std::vector<OptionInfo> request_options();

/// Reads the user's rows, if there are any.
Plan make_plan(const Request& request);

/// How many ranks to start for it on this machine; 1 if no case has ranks.
u32 ranks_needed(const Request& request);

/// Throws only for a request that cannot be right. results_json() turns the outcome into records.
ResultFile run_benchmark(const Request& request, const RunHooks& hooks = {});

/// Writes a suite file that asks for the same cases. It holds no id, name or weight.
void write_suite(const Request& request, const std::string& path, const RunHooks& hooks = {});

/// Writes the rows of the request's one workload as CSV.
void write_workload_rows(const Request& request, const std::string& path);

}  // namespace weft::bench
