#include "weft/models/sweep/trial_runner.h"

#include <algorithm>
#include <filesystem>

#include "weft/models/sweep/search_space.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Among several models or optimisers, an option may well suit only some.
void check_unused(TrainOptions options, const TrialSettings& settings) {
  for (const auto& [name, value] : settings) {
    if (is_one_of(name, "model hidden optimizer table-optimizer patience")) return;
  }
  options.validation.clear();
  refuse_unused(options, options);
}

}  // namespace

TrialRunner::TrialRunner(const SweepOptions& options, const SweepHooks& hooks)
    : options_(options), hooks_(hooks) {
  TrainOptions shared = without_outputs(options.train);
  if (options.folds > 0) shared.validation = "0";
  for (const TrialSettings& settings : plan_trials(options.vary, options.trials, shared.seed)) {
    trials_.push_back({.number = trials_.size() + 1, .settings = settings});
    TrainOptions& own = trial_options_.emplace_back(shared);
    for (const auto& [name, value] : settings) own.set(name, value);
    check_options(own);
    if (!options.has_defaults_of_version_2) check_unused(own, settings);
  }
}

void TrialRunner::check_rereading(const Source& source, u64 readings) {
  const auto is_pipe = [](const std::string& path) {
    return path == "-" || std::filesystem::is_fifo(path);
  };
  require(readings == 0 || std::ranges::none_of(source.paths, is_pipe),
          "varying an option for columns reads the rows again, which a pipe does not allow");
}

void TrialRunner::choose_metric(const std::vector<std::string>& names) {
  std::string chosen = options_.metric;
  if (std::ranges::count(names, chosen) == 0) std::ranges::replace(chosen, '-', '_');
  const bool is_exact = std::ranges::count(names, chosen) > 0;
  metric_ = is_exact ? chosen : names[chosen.empty() ? 0 : parse_choice("--metric", chosen, names)];
}

double TrialRunner::score_of(const Metrics& metrics) const {
  for (const auto& [name, value] : metrics.named()) {
    if (name == metric_) return value;
  }
  fail(ErrorCode::bad_input, "{} is undefined on these validation rows", metric_);
}

bool TrialRunner::higher_is_better() const {
  return is_one_of(metric_.substr(metric_.rfind('.') + 1), "auc accuracy ndcg recall");
}

std::vector<TrialRunner::Footprint> TrialRunner::footprints(
    const std::shared_ptr<Device>& device) const {
  std::vector<Footprint> all;
  for (u64 trial = 0; trial < trials_.size(); ++trial) {
    try {
      all.push_back(footprint(trial, device));
    } catch (const Error&) {
      // This trial will fail in the same way when its turn comes, and be recorded.
    }
  }
  if (all.empty()) all.push_back({1, 1});
  return all;
}

u64 TrialRunner::largest_bytes(const std::shared_ptr<Device>& device) const {
  return std::ranges::max(footprints(device), {}, &Footprint::device_bytes).device_bytes;
}

u64 TrialRunner::smallest_model_bytes(const std::shared_ptr<Device>& device) const {
  return std::ranges::min(footprints(device), {}, &Footprint::model_bytes).model_bytes;
}

void TrialRunner::pass_on_notice(Device& device) const {
  const std::string notice = device.take_notice();
  if (notice.empty()) return;
  const std::lock_guard lock(notices_mutex_);
  if (notices_.insert(notice).second) hooks_.note(notice);
}

TrialScheduler::Saver TrialRunner::train_folds(Trial& trial, const std::shared_ptr<Device>& device,
                                               TrialScheduler& scheduler,
                                               const std::function<bool()>& give_up) const {
  TrainHooks hooks;
  hooks.progress = [&](const TrainProgress& progress) {
    pass_on_notice(*device);
    if (give_up()) return false;
    if (!progress.finished) return true;
    ++trial.epochs;
    const EpochReport& epoch = *progress.finished;
    if (progress.member > 1 || !trial.scores.empty() || !epoch.validation) return true;
    trial.curve.push_back(epoch.best ? score_of(*epoch.validation) : trial.curve.back());
    if (epoch.best) trial.best_epoch = epoch.epoch;
    const bool is_over =
        progress.epoch == progress.epochs && progress.members == 1 && options_.folds == 0;
    if (!scheduler.is_hopeless(trial) || is_over) return true;
    trial.status = TrialStatus::stopped;
    return false;
  };

  u64 best_epochs = 0;
  for (u64 fold = 0;; ++fold) {
    const Fitted fitted = fit(trial.number - 1, fold, hooks, device);
    trial.scores.push_back(score_of(fitted.validation));
    best_epochs += fitted.best_epoch;
    if (fold + 1 < options_.folds) continue;
    trial.best_epoch = (best_epochs + (fold + 1) / 2) / (fold + 1);
    trial.status = TrialStatus::finished;
    if (options_.folds > 0) return {};
    trial.model_key = fitted.model_key;
    return fitted.save;
  }
}

void TrialRunner::work(const Slot& slot, TrialScheduler& scheduler,
                       const std::function<bool()>& give_up) const {
  std::map<Precision, std::shared_ptr<Device>> devices;
  while (const u64 number = give_up() ? 0 : scheduler.next_trial()) {
    require(number <= trials_.size(), "{} has other options than the first rank", slot.name);
    const Precision precision = trial_options_[number - 1].precision;
    Trial trial = trials_[number - 1];
    trial.device = slot.name;
    TrialScheduler::Saver save;
    bool device_failed = false;
    const double start = now_seconds();
    try {
      std::shared_ptr<Device>& device = devices[precision];
      if (!device) device = open_device(slot.device_id, {slot.threads, precision});
      save = train_folds(trial, device, scheduler, give_up);
    } catch (const Error& error) {
      const bool cancelled = error.code() == ErrorCode::cancelled;
      if (cancelled && trial.status != TrialStatus::stopped) return;
      if (!cancelled) trial.message = error.what();
      if (error.code() == ErrorCode::diverged) trial.status = TrialStatus::diverged;
      device_failed = error.code() == ErrorCode::device;
    } catch (const std::bad_alloc&) {
      trial.message = "the host is out of memory";
    }
    trial.seconds = now_seconds() - start;
    scheduler.record(trial, save);
    if (!device_failed) continue;
    // A driver's error can leave a device unusable, and a fault in a CUDA kernel does so for good.
    devices.clear();
    try {
      open_device(slot.device_id)->synchronize();
    } catch (const Error&) {
      fail(ErrorCode::device,
           "{} is unusable until Weft starts again, since trial {} failed: {}. The same command "
           "goes on from here",
           slot.name, number, trial.message);
    }
  }
}

void TrialRunner::save_winner(const Trial& trial, const Slot& slot, const std::string& path) const {
  const std::string how = retraining_of(trial, path);
  if (how.empty()) return;
  hooks_.note(fmt::format("training trial {} {}", trial.number, how));
  const auto device =
      open_device(slot.device_id, {slot.threads, trial_options_.at(trial.number - 1).precision});
  const TrainHooks hooks{.progress = [&](const TrainProgress&) {
    pass_on_notice(*device);
    return !hooks_.interrupted();
  }};
  save_or_rescue(path, retrain(trial, hooks, device));
}

}  // namespace weft
