#include <algorithm>
#include <utility>

#include "weft/bench/profile/device_idle.h"
#include "weft/bench/profile/profile.h"
#include "weft/bench/workloads/like.h"
#include "weft/cli/commands.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/ranks.h"
#include "weft/cli/terminal.h"
#include "weft/models/distributed/process_group.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/ranking/ranking_training.h"
#include "weft/models/train.h"
#include "weft/models/training/epoch_log.h"
#include "weft/models/training/target_job.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

TrainOptions train_options(const Arguments& arguments) {
  TrainOptions options = apply_option_flags(arguments);
  require(!options.out.empty(), "name the file for the model with --out");
  if (!arguments.has("resume") && options.resume.empty()) return options;
  const std::string checkpoint = !options.resume.empty()       ? options.resume
                                 : !options.checkpoint.empty() ? options.checkpoint
                                                               : options.out + ".checkpoint";
  options = apply_option_flags(arguments, options_to_resume(checkpoint));
  options.resume = checkpoint;
  return options;
}

/// Finding this out holds the queue up, which training itself should not suffer.
void print_queue_figures(Device& device, const ModelDescription& model) {
  try {
    const bench::Result result = bench::measure_queue(device, bench::workload_like(model));
    print(queue_text(result) + " That was measured on generated rows like these.\n");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    say(std::string("launches and waits were not measured: ") + error.what());
  }
}

/// Trains as usual, with the first seconds under a profiler.
void train_profiled(const Arguments& arguments, const Source& source, const TrainOptions& options,
                    const TrainHooks& hooks) {
  const std::string trace_path = arguments.text("trace");
  OutputClaims claims;
  claims.add(trace_path);
  const auto device = open_device(options.backend, device_options(options));
  require(device->partners.empty(),
          "--profile and --trace watch one device; for several, use weft bench --suite scaling");
  bench::Trace trace;
  std::optional<bench::TrainingProfile> profile;
  TrainHooks watching = hooks;
  watching.started = [&] {
    hooks.started();
    profile.emplace(*device, trace_path.empty() ? nullptr : &trace);
  };
  watching.progress = [&](const TrainProgress& progress) {
    if (profile) profile->advance(progress.finished.has_value());
    return hooks.progress(progress);
  };
  std::optional<ModelDescription> model;
  const TrainOptions complete =
      asks_for_ranking(options)
          ? Recommender::train(source, options, watching, device).options()
          : model.emplace(train(source, options, watching, device).description()).options;
  const std::string report = profile ? profile->finish(complete.batch_size.value_or(0)) : "";
  if (!trace_path.empty()) write_text_file(trace_path, trace_json(trace));
  print(report);
  if (profile && model && device->host() == nullptr) print_queue_figures(*device, *model);
  flush_output();
}

void train_in_group(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
                    ProcessGroup& group) {
  for (const auto& paths :
       {source.paths, {options.validation, options.ranking.users, options.ranking.items}}) {
    require(std::ranges::count(paths, "-") == 0,
            "each rank reads all of the data, so it cannot come from standard input");
  }
  Run run(options, files_of_run(source, options), hooks, nullptr, &group);
  if (asks_for_ranking(options)) {
    train_ranking(run, {source}, options);
  } else {
    train_on_targets(run, source, options);
  }
}

Distribution distribution_of(const Arguments& arguments) {
  const Distribution distribution{parse_strategy(arguments.text("strategy", "allreduce")),
                                  arguments.whole("servers", 1)};
  require(!arguments.has("servers") || distribution.strategy == Strategy::parameter_server,
          "--servers needs --strategy parameter-server");
  return distribution;
}

int run_train(const Arguments& arguments, Communicator* job) {
  const bool leads = job == nullptr || job->rank() == 0;
  const TrainOptions options = train_options(arguments);
  const Distribution distribution = distribution_of(arguments);
  const bool quiet = arguments.has("quiet") || !leads;
  const bool profiles = arguments.has("profile") || arguments.has("trace");
  require(!profiles || job == nullptr,
          "--profile and --trace watch one process; for ranks, use weft bench --suite scaling");
  Roles::check(distribution, job != nullptr ? job->size() : 1);
  TrainHooks hooks;
  if (!quiet) hooks.note = [](const std::string& line) { say(line); };
  // Until the first step there is nothing to save, and a signal may end the process as usual.
  hooks.started = catch_interrupts;
  bool ensemble_explained = quiet || options.ensemble.has_value();
  hooks.progress = [&](const TrainProgress& progress) {
    if (!std::exchange(ensemble_explained, true) && progress.members > 1) {
      say(
          fmt::format("ensemble: {} networks whose predictions are averaged, the default for data "
                      "of this size; --ensemble 1 trains one",
                      progress.members));
    }
    if (!quiet && progress.finished) say(epoch_line(progress, *progress.finished));
    if (!quiet && !progress.finished) show_status(progress_bar(progress));
    return !interrupted();
  };
  const Source source{.paths = arguments.all("FILE"), .read = options.read};
  check_options(options);
  if (leads) {
    files_of_run(source, options)
        .reads(arguments.all("config"))
        .writes("the trace", arguments.text("trace"))
        .check();
  }
  if (job != nullptr) {
    ProcessGroup group(*job, distribution, options.backend, device_options(options));
    for (const std::string& line : group.notes()) {
      if (!quiet) say(line);
    }
    train_in_group(source, options, hooks, group);
  } else if (profiles) {
    train_profiled(arguments, source, options, hooks);
  } else if (asks_for_ranking(options)) {
    Recommender::train(source, options, hooks);
  } else {
    train(source, options, hooks);
  }
  if (!quiet) say("saved " + options.out);
  return 0;
}

}  // namespace

Command train_command() {
  std::vector<Flag> flags{
      {"FILE", Takes::arguments, "",
       "The training rows; several files are one set, and - is standard input"},
      {"config", Takes::values, "FILE", "A JSON object of these options; flags override it"},
      {"profile", Takes::nothing, "", "Time each op, and say what limits a step"},
      {"trace", Takes::value, "FILE", "Profile, and write a Chrome trace"},
      {"quiet", Takes::nothing, "", "Print errors only"}};
  add_option_flags(flags, {"Files", "Columns", "Model", "Training", "Ranking", "Run"});
  flags.push_back({"strategy", Takes::value, "NAME", "allreduce (default) or parameter-server",
                   "Under mpirun"});
  flags.push_back({"servers", Takes::value, "K", "How many of the ranks are parameter servers (1)",
                   "Under mpirun"});
  return {"train", "Train a model from a file", flags, as_rank_if_launched(run_train)};
}

}  // namespace weft::cli
