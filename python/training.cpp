// The calls that train, and report to a weft._progress.Progress meanwhile.

#include <atomic>
#include <future>
#include <mutex>

#include "calls.h"
#include "weft/models/recommender.h"
#include "weft/models/sweep/sweep.h"
#include "weft/models/training/epoch_log.h"
#include "weft/support/text.h"

namespace weft::python {
namespace {

class Training {
 public:
  Training(const std::string& json, const nb::handle& progress) : options(options_of(json)) {
    hooks.note = [=, this](const std::string& line) {
      unlocked.call([&] { progress.attr("note")(text_of(line)); });
    };
    hooks.reading = [this] { return unlocked.may_go_on(); };
    hooks.progress = [=, this](const TrainProgress& now) {
      return unlocked.call([&] {
        if (const auto& epoch = now.finished) {
          enough_ = nb::cast<bool>(progress.attr("epoch")(text_of(epoch_line(now, *epoch)),
                                                          epoch_json(now.member, *epoch)));
        }
        progress.attr("step")(progress_bar(now), now.finished.has_value());
      });
    };
    hooks.enough = [this] { return enough_; };
  }

  std::optional<Source> source(const std::optional<Rows>& rows) const {
    return rows ? std::optional(rows->source(options.read)) : std::nullopt;
  }

  TrainOptions options;
  TrainHooks hooks;
  Unlocked unlocked;

 private:
  bool enough_ = false;
};

Model train_model(const Rows& rows, const std::optional<Rows>& validation, const std::string& json,
                  const nb::handle& progress) {
  Training with(json, progress);
  return with.unlocked.run([&] {
    return train(rows.source(with.options.read), with.options, with.hooks, nullptr,
                 with.source(validation));
  });
}

Recommender train_recommender(const Rows& log, const std::optional<Rows>& users,
                              const std::optional<Rows>& items, const std::string& json,
                              const nb::handle& progress) {
  Training with(json, progress);
  return with.unlocked.run([&] {
    return Recommender::train(log.source(with.options.read), with.options, with.hooks, nullptr,
                              with.source(users), with.source(items));
  });
}

/// Only Python's own thread sees Ctrl-C, and a sweep calls its hooks on others. So the sweep runs
/// beside this thread, which passes on what it reports.
Leaderboard watched_sweep(const Source& source, const SweepOptions& options, Training& with) {
  std::mutex mutex;
  Notes waiting;
  std::atomic<bool> stopped = false;
  SweepHooks hooks;
  hooks.note = [&](const std::string& line) {
    const std::lock_guard lock(mutex);
    waiting.push_back(line);
  };
  hooks.finished = [&](const auto&... ended) { hooks.note(trial_line(ended...)); };
  hooks.interrupted = [&] { return stopped.load(); };
  auto result = std::async(std::launch::async, [&] {
    const auto may_go_on = [&] { return !stopped; };
    const InterruptScope scope(may_go_on);
    return sweep(source, options, hooks);
  });
  for (bool done = false; !done;) {
    done = result.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready;
    const std::lock_guard lock(mutex);
    for (const std::string& line : std::exchange(waiting, {})) with.hooks.note(line);
    stopped = !with.unlocked.may_go_on();
  }
  return result.get();
}

std::string run_sweep(const Rows& rows, const std::string& json, const nb::dict& given,
                      const nb::handle& progress) {
  Training with(json, progress);
  const SweepOptions options{.train = with.options,
                             .vary = nb::cast<Texts>(given["vary"]),
                             .trials = nb::cast<u64>(given["trials"]),
                             .folds = nb::cast<u64>(given["folds"]),
                             .metric = nb::cast<std::string>(given["metric"]),
                             .prune = nb::cast<bool>(given["prune"]),
                             .backends = nb::cast<Texts>(given["backends"]),
                             .jobs = nb::cast<u64>(given["jobs"]),
                             .journal = path_of(given["journal"])};
  return to_json(with.unlocked.run(
      [&] { return watched_sweep(rows.source(with.options.read), options, with); }));
}

}  // namespace

void bind_training(nb::module_& module) {
  module.def("train", train_model);
  module.def("train_recommender", train_recommender);
  module.def("sweep", run_sweep);
}

}  // namespace weft::python
