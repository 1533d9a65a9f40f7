#include "weft/cli/commands.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/terminal.h"
#include "weft/models/distributed/communicator.h"
#include "weft/models/sweep/sweep.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"
#include "weft/support/text_table.h"
#include "weft/support/units.h"

namespace weft::cli {
namespace {

std::string leaderboard_text(const Leaderboard& leaderboard) {
  TextTable table{.header = {"trial"}, .ends_with_text = true};
  for (const auto& [name, value] : leaderboard.trials.front().settings)
    table.header.push_back(name);
  table.text_columns = table.header.size();
  table.header.insert(table.header.end(),
                      {leaderboard.metric, "best epoch", "epochs", "time", "device", "status"});
  for (const Trial& trial : leaderboard.trials) {
    std::vector<std::string>& row = table.rows.emplace_back(1, std::to_string(trial.number));
    for (const auto& [name, value] : trial.settings) row.push_back(value);
    row.insert(row.end(), {score_text(trial), trial.score() ? std::to_string(trial.best_epoch) : "",
                           std::to_string(trial.epochs), as_duration(trial.seconds), trial.device,
                           std::string(to_string(trial.status))});
  }
  return to_text(table);
}

int run_sweep(const Arguments& arguments) {
  const SweepOptions options{.train = apply_option_flags(arguments),
                             .vary = arguments.all("vary"),
                             .trials = arguments.whole("trials", 0),
                             .folds = arguments.whole("folds", 0),
                             .metric = arguments.text("metric"),
                             .prune = parse_switch("--prune", arguments.text("prune", "true")),
                             .backends = arguments.list("backends"),
                             .jobs = arguments.whole("jobs", 0),
                             .journal = arguments.text("journal")};
  require(!arguments.has("trials") || options.trials > 0, "--trials must be at least 1");
  const bool quiet = arguments.has("quiet");
  SweepHooks hooks{.started = catch_interrupts, .interrupted = interrupted};
  if (!quiet) hooks.note = [](const std::string& line) { say(line); };
  if (!quiet) hooks.finished = [](const auto&... ended) { say(trial_line(ended...)); };
  Communicator* const job = join_job();
  const Source source{.paths = arguments.all("FILE"), .read = options.train.read};
  if (job == nullptr || job->rank() == 0)
    files_of_sweep(source, options).reads(arguments.all("config")).check();
  const Leaderboard leaderboard = sweep(source, options, hooks, job);
  if (job != nullptr) job->finish();
  if (leaderboard.trials.empty()) return 0;

  print(arguments.has("json") ? to_json(leaderboard) + "\n" : leaderboard_text(leaderboard));
  flush_output();
  const Trial& best = leaderboard.trials.front();
  require(best.status == TrialStatus::finished,
          "no trial finished, so there is no model; trial {} {}: {}", best.number,
          to_string(best.status), best.message);
  if (!quiet)
    say(fmt::format("saved trial {} ({}) as {}", best.number, as_flags(best.settings),
                    options.train.out));
  return 0;
}

}  // namespace

Command sweep_command() {
  // clang-format off
  std::vector<Flag> flags{
    {"FILE", Takes::arguments, "", "The training rows; several files are one set, and - is standard input"},
    {"config", Takes::values, "FILE", "A JSON object of the options that all trials share"},
    {"json", Takes::nothing, "", "Print the leaderboard as JSON"},
    {"quiet", Takes::nothing, "", "Print the leaderboard and errors only"},
    {"vary", Takes::values, "NAME=VALUES", "An option to vary: lr=0.001,0.01 or hidden=64/256,128 or lr=1e-4..1e-2", "Sweep"},
    {"trials", Takes::value, "N", "Draw N trials at random, in place of the whole grid", "Sweep"},
    {"folds", Takes::value, "K", "Judge by K-fold validation, then train the best on all rows", "Sweep"},
    {"metric", Takes::value, "NAME", "log_loss (default), auc or accuracy; rmse (default) or mae", "Sweep"},
    {"prune", Takes::yes_or_no, "", "Stop hopeless trials early (default)", "Sweep"},
    {"backends", Takes::values, "A,B:N", "The devices to keep busy; a bare backend means all of its own", "Sweep"},
    {"jobs", Takes::value, "N", "Trials side by side on each device (by cores and memory)", "Sweep"},
    {"journal", Takes::value, "FILE", "Records each trial, so that the sweep can resume (MODEL.sweep)", "Sweep"},
  };
  // clang-format on
  add_option_flags(flags, {"Files", "Columns", "Model", "Training", "Ranking", "out", "backend",
                           "threads", "cache"});
  return {"sweep", "Train many models from a file, and keep the best", flags, run_sweep};
}

}  // namespace weft::cli
