#include "weft/models/sweep/trial_runner.h"

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "weft/data/encode/fingerprint.h"
#include "weft/models/sweep/search_space.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/option_rules.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/file_watch.h"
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

TrialRunner::TrialRunner(const Source& source, const SweepOptions& options, const SweepHooks& hooks)
    : options_(options), hooks_(hooks) {
  TrainOptions shared = without_outputs(options.train);
  if (options.folds > 0) shared.validation = "0";
  std::vector<TrainOptions> asked;
  for (const TrialSettings& settings : plan_trials(options.vary, options.trials, shared.seed)) {
    trials_.push_back({.number = trials_.size() + 1, .settings = settings});
    TrainOptions& own = asked.emplace_back(shared);
    for (const auto& [name, value] : settings) own.set(name, value);
    check_options(own);
    if (!options.has_defaults_of_version_2) check_unused(own, settings);
  }
  read_unchanged(source.paths, [&] {
    for (const TrainOptions& own : asked) data_for(source, own);
  });
  choose_metric(data_for(source, asked[0]));
  for (const TrainOptions& own : asked) {
    Trial& trial = trials_[plans_.size()];
    trial.key = plans_.emplace_back(data_for(source, own).plan(own, asked[0], metric_)).key;
  }
}

TrialData& TrialRunner::data_for(const Source& source, const TrainOptions& trial) {
  TrainOptions common = options_.train;
  common.columns = trial.columns;
  common.auto_cross = trial.auto_cross;
  common.statistics = trial.statistics;
  common.in_range_only = trial.in_range_only;
  common.validation = trial.validation;
  if (common.columns.task != Task::ranking) common.preset = trial.preset;
  std::unique_ptr<TrialData>& data = data_[common.to_json()];
  if (data) return *data;

  const auto is_pipe = [](const std::string& path) {
    return path == "-" || std::filesystem::is_fifo(path);
  };
  require(data_.size() == 1 || std::ranges::none_of(source.paths, is_pipe),
          "varying an option for columns reads the rows again, which a pipe does not allow");
  Notes notes;
  data = TrialData::read(source, common, options_, notes);
  if (data_.size() == 1) std::ranges::for_each(notes, hooks_.note);
  require(options_.folds > 0 || data->validates,
          "a sweep needs rows to judge its trials on: give --validation or --folds");
  return *data;
}

void TrialRunner::choose_metric(const TrialData& first) {
  std::vector<std::string> names = first.metrics;
  // Values of different losses cannot be compared.
  for (const auto& [key, data] : data_) {
    if (data->losses != first.losses) std::erase(names, "loss");
  }
  std::string chosen = options_.metric;
  if (std::ranges::count(names, chosen) == 0) std::ranges::replace(chosen, '-', '_');
  const bool is_exact = std::ranges::count(names, chosen) > 0;
  metric_ = is_exact ? chosen : names[chosen.empty() ? 0 : parse_choice("--metric", chosen, names)];
}

double TrialRunner::score_of(const Metrics& metrics) const {
  if (const std::optional<double> score = metrics.find(metric_)) return *score;
  fail(ErrorCode::bad_input, "{} is undefined on these validation rows", metric_);
}

bool TrialRunner::higher_is_better() const {
  return is_one_of(metric_.substr(metric_.rfind('.') + 1), "auc accuracy ndcg recall");
}

TrialData::Footprint TrialRunner::footprint(const std::shared_ptr<Device>& device) const {
  std::optional<TrialData::Footprint> all;
  for (const TrialData::Plan& plan : plans_) {
    try {
      const TrialData::Footprint own = plan.data->footprint(plan, device);
      all = {std::max(own.device_bytes, all.value_or(own).device_bytes),
             std::min(own.model_bytes, all.value_or(own).model_bytes)};
    } catch (const Error&) {
      // This trial will fail in the same way when its turn comes, and be recorded.
    }
  }
  return all.value_or(TrialData::Footprint{1, 1});
}

bool TrialRunner::agrees_with_model(const std::string& path) const {
  try {
    if (!std::filesystem::is_regular_file(path)) return true;
    const u64 meaning = meaning_of(Model::describe(path).schema);
    return std::ranges::any_of(plans_,
                               [&](const auto& plan) { return plan.data->meaning == meaning; });
  } catch (const Error&) {
    return true;  // Whatever is there will be replaced.
  }
}

void TrialRunner::prepare(const std::shared_ptr<Device>& device) {
  const TrainHooks hooks{.note = hooks_.note,
                         .progress = [&](const TrainProgress&) { return !hooks_.interrupted(); }};
  // What is neither given nor varied is tuned once for each model, under its first trial that can
  // be trained.
  std::map<std::string, std::optional<TrainOptions>> tuned;
  for (const TrialData::Plan& plan : plans_) {
    try {
      if (!tuned.contains(plan.options.model))
        tuned.emplace(plan.options.model, plan.data->tune(plan.options, hooks, device));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
    }
  }
  for (u64 trial = 0; trial < plans_.size(); ++trial) {
    TrainOptions& own = plans_[trial].options;
    std::optional<TrainOptions>& chosen = tuned[own.model];
    if (!chosen) continue;
    chosen->precision = own.precision;
    own = *chosen;
    for (const auto& [name, value] : trials_[trial].settings) own.set(name, value);
  }
}

void TrialRunner::pass_on_notice(Device& device) const {
  std::unique_lock turn(device.turn());
  const std::string notice = device.take_notice();
  turn.unlock();
  if (notice.empty()) return;
  const std::lock_guard lock(notices_mutex_);
  if (notices_.insert(notice).second) hooks_.note(notice);
}

bool TrialRunner::follow_curve(Trial& trial, const TrainProgress& progress,
                               TrialScheduler& scheduler) const {
  ++trial.epochs;
  const EpochReport& epoch = *progress.finished;
  if (progress.member > 1 || !epoch.validation) return true;
  trial.curve.push_back(epoch.best ? score_of(*epoch.validation) : trial.curve.back());
  if (epoch.best) trial.best_epoch = epoch.epoch;
  const bool is_over =
      progress.epoch == progress.epochs && progress.members == 1 && options_.folds == 0;
  if (!scheduler.is_hopeless(trial) || is_over) return true;
  trial.status = TrialStatus::stopped;
  return false;
}

TrialScheduler::Saver TrialRunner::train_folds(Trial& trial, const Slot& slot,
                                               TrialScheduler& scheduler,
                                               const std::function<bool()>& give_up) const {
  struct Fold {
    TrialData::Fitted fitted;
    u64 epochs = 0;
    std::exception_ptr failure;
  };
  const TrialData::Plan& plan = plans_[trial.number - 1];
  std::vector<Fold> folds(std::max<u64>(options_.folds, 1));
  // A fold that fails ends those after it, which would not have begun had they taken turns.
  std::atomic<u64> first_failure = folds.size();
  const auto train_fold = [&](u64 fold, const std::shared_ptr<Device>& device) {
    const auto goes_on = [&](const TrainProgress& progress) {
      if (give_up() || first_failure < fold) return false;
      if (progress.finished && fold == 0) return follow_curve(trial, progress, scheduler);
      folds[fold].epochs += progress.finished ? 1 : 0;
      return true;
    };
    try {
      folds[fold].fitted =
          plan.data->fit(plan.options, options_.folds > 0 ? std::optional(fold) : std::nullopt,
                         {.progress = goes_on}, device);
    } catch (...) {
      folds[fold].failure = std::current_exception();
      if (fold < first_failure) first_failure = fold;
    }
    if (options_.folds > 0) folds[fold].fitted.save = nullptr;
  };

  u64 best_epochs = 0;
  for (u64 first = 0; first < folds.size(); first += slot.members) {
    const auto count = static_cast<u32>(std::min<u64>(slot.members, folds.size() - first));
    slot.shares->run(slot.first_member, count, [&](u32 member) {
      train_fold(first + member - slot.first_member, slot.shares->device(member));
    });
    pass_on_notice(*slot.card);
    for (const Fold& fold : std::span(folds).subspan(first, count)) {
      trial.epochs += fold.epochs;
      if (fold.failure) std::rethrow_exception(fold.failure);
      trial.scores.push_back(score_of(fold.fitted.summary.validation));
      best_epochs += fold.fitted.summary.best_epoch;
    }
  }
  trial.best_epoch = (best_epochs + folds.size() / 2) / folds.size();
  trial.status = TrialStatus::finished;
  return folds.front().fitted.save;
}

void TrialRunner::work(const Slot& slot, TrialScheduler& scheduler,
                       const std::function<bool()>& give_up) const {
  std::map<Precision, Slot> opened;
  if (slot.card) opened[slot.card->options().precision] = slot;
  while (const u64 number = give_up() ? 0 : scheduler.next_trial()) {
    require(number <= trials_.size(), "{} has other options than the first rank", slot.name);
    const Precision precision = plans_[number - 1].options.precision;
    Trial trial = trials_[number - 1];
    trial.device = slot.name;
    TrialScheduler::Saver save;
    bool device_failed = false;
    const double start = now_seconds();
    try {
      Slot& own = opened[precision];
      if (!own.card) own = Slot::alone_on(open_device(slot.device_id, {slot.threads, precision}));
      save = train_folds(trial, own, scheduler, give_up);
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
    opened.clear();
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
  const TrialData::Plan& plan = plans_.at(trial.number - 1);
  TrainOptions options = plan.options;
  options.refit = plan.refits;
  // No rows are left to stop on, so the folds say how long to train.
  if (options_.folds > 0) options.epochs = std::max<u64>(trial.best_epoch, 1);
  std::string how = "again, for its model";
  if (plan.final_ensemble) {
    options.ensemble = plan.final_ensemble;
    how = fmt::format("as an ensemble of {}", *plan.final_ensemble);
  } else if (options_.folds > 0 || plan.refits) {
    how = "on all the rows";
  } else if (!trial.model_key.empty() && trial.model_key == key_of_model(path)) {
    // It may be lost, after a crash at the wrong moment or another sweep to the same file.
    return;
  }
  hooks_.note(fmt::format("training trial {} {}", trial.number, how));
  const auto device = open_device(slot.device_id, {slot.threads, options.precision});
  const TrainHooks hooks{.progress = [&](const TrainProgress&) {
    pass_on_notice(*device);
    return !hooks_.interrupted();
  }};
  save_or_rescue(path, plan.data->fit(options, std::nullopt, hooks, device).save);
}

}  // namespace weft
