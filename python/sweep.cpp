#include "weft/models/sweep/sweep.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <future>
#include <mutex>

#include "calls.h"

namespace weft::python {
namespace {

/// Only Python's own thread sees Ctrl-C, and a sweep calls its hooks on others. So the sweep runs
/// beside this thread, which passes on what it reports.
Leaderboard watched_sweep(const Source& source, const SweepOptions& options, Unlocked& unlocked,
                          const nb::callable& note) {
  std::mutex mutex;
  Notes waiting;
  std::atomic<bool> stopped = false;
  SweepHooks hooks;
  hooks.note = [&](const std::string& line) {
    const std::lock_guard lock(mutex);
    waiting.push_back(line);
  };
  hooks.finished = [&](const Trial& trial, u64 done, u64 total) {
    hooks.note("[" + std::to_string(done) + "/" + std::to_string(total) + "] trial " +
               std::to_string(trial.number) + " (" + as_flags(trial.settings) + ") " +
               std::string(to_string(trial.status)));
  };
  hooks.interrupted = [&] { return stopped.load(); };
  auto result = std::async(std::launch::async, [&] {
    const auto may_go_on = [&] { return !stopped; };
    const InterruptScope scope(may_go_on);
    return sweep(source, options, hooks);
  });
  for (bool done = false; !done;) {
    done = result.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready;
    Notes lines;
    {
      const std::lock_guard lock(mutex);
      lines.swap(waiting);
    }
    stopped = !unlocked.call([&] {
      for (const std::string& line : lines) note(text_of(line));
    });
  }
  return result.get();
}

nb::tuple run_sweep(const Rows& rows, const std::string& json, const nb::dict& given,
                    const nb::callable& note) {
  using Words = std::vector<std::string>;
  const SweepOptions options{.train = options_of(json),
                             .vary = nb::cast<Words>(given["vary"]),
                             .trials = nb::cast<u64>(given["trials"]),
                             .folds = nb::cast<u64>(given["folds"]),
                             .metric = nb::cast<std::string>(given["metric"]),
                             .prune = nb::cast<bool>(given["prune"]),
                             .backends = nb::cast<Words>(given["backends"]),
                             .jobs = nb::cast<u64>(given["jobs"]),
                             .journal = path_of(given["journal"])};
  Unlocked unlocked;
  Leaderboard leaderboard;
  unlocked.run(
      [&] { leaderboard = watched_sweep(rows.source(options.train), options, unlocked, note); });
  nb::list trials;
  for (const Trial& trial : leaderboard.trials) trials.append(text_of(to_json(trial)));
  return nb::make_tuple(text_of(leaderboard.metric), trials);
}

}  // namespace

void bind_sweep(nb::module_& module) { module.def("sweep", run_sweep); }

}  // namespace weft::python
