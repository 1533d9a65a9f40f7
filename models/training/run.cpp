#include "weft/models/training/run.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr double kSecondsBetweenReports = 0.1;
/// Unasked, a long run still saves this often, so that a crash costs minutes and not hours.
constexpr double kSecondsBetweenCheckpoints = 600;

/// Notes hold the names of users' columns, and most callers print them.
TrainHooks with_harmless_notes(TrainHooks hooks) {
  if (hooks.note)
    hooks.note = [note = hooks.note](const std::string& line) { note(escaped(line)); };
  return hooks;
}

/// The caller's device, or else the one that the options name.
std::shared_ptr<Device> device_for(const TrainOptions& options, const TrainHooks& hooks,
                                   std::shared_ptr<Device> device) {
  const bool chooses = !device;
  if (chooses) device = open_device(options.backend, device_options(options));
  const Precision opened = device->options().precision;
  require(options.precision == opened || !options.precision.has_value(),
          "the options ask for {0}, and the device was opened for {1}; open it for {0}, or pass no "
          "device",
          to_string(options.precision), to_string(opened));
  if (hooks.note) hooks.note("device: " + describe(*device));
  if (hooks.note && chooses)
    std::ranges::for_each(passed_over(options.backend, *device), hooks.note);
  return device;
}

/// Where large best weights wait: beside the model, which will need the same room on that disk.
/// Its folder need not exist on the other machines of a group.
std::string snapshot_directory(const std::string& model) {
  namespace fs = std::filesystem;
  if (model.empty() || (fs::exists(model) && !fs::is_regular_file(model))) return "";
  const fs::path folder = fs::absolute(model).parent_path();
  return fs::exists(folder) ? folder.string() : "";
}

}  // namespace

/// One job in training.
class Run::Fit {
 public:
  Fit(Run& run, Job& job) : run_(run), job_(job), held_(run.held_part(plan_.network)) {}

  TrainedMembers complete(const Checkpoint* resumed);

 private:
  u64 finished() const { return members_.weights.size(); }
  /// The network that found the epochs stays among the members until the job ends.
  bool is_refitting() const { return plan_.refits && finished() > 0; }
  u64 refit_epochs() const;
  void pass_on_notice();

  /// Takes over the finished members that still stand. Returns whether the one in training does.
  bool take_over(const Checkpoint& resumed);
  void train_member(const Checkpoint* resumed);
  void take_steps(Trainer& trainer);
  bool report(const Trainer& trainer, double step_seconds,
              const std::optional<EpochReport>& epoch) const;
  bool is_cut_short(const Trainer& trainer) const;
  SafetensorsWriter checkpoint_of(const Trainer& trainer);
  void save_checkpoint(const Trainer& trainer);
  [[noreturn]] void stop(const Trainer& trainer);

  Run& run_;
  Job& job_;
  const TrainPlan& plan_ = job_.plan();
  const RunFiles& files_ = run_.files_;
  Device& device_ = run_.holder();
  Network held_;
  TrainedMembers members_;
  std::optional<Fingerprint> fingerprint_;
  bool stopped_short_ = false;
};

Run::Run(const TrainOptions& options, const CommandFiles& files, const TrainHooks& hooks,
         std::shared_ptr<Device> device, ProcessGroup* group)
    : group_(group),
      hooks_(with_harmless_notes(hooks)),
      files_(run_files(options)),
      claims_(leads() ? files.claim() : OutputClaims()),
      device_(group != nullptr ? std::shared_ptr<Device>(device, &group->device())
                               : device_for(options, hooks_, std::move(device))),
      output_(files_, hooks_, group),
      initial_weights_(hash_files(initial_weight_files(options))) {}

void Run::note(const std::string& line) const {
  if (hooks_.note) hooks_.note(line);
}

Network Run::held_part(const Network& whole) const {
  return group_ != nullptr ? group_->held_part(whole) : whole;
}

void Run::begin(const Job& job) {
  has_begun_ = true;
  const TrainPlan& plan = job.plan();
  if (group_ != nullptr) {
    TrainOptions shared = plan.options;
    shared.precision = Precision::fp32;
    group_->require_same("options",
                         fmt::format("{} {} {} {}", shared.to_json(), files_.checkpoint_every,
                                     files_.checkpoint_each_epoch, files_.checkpoint.empty()));
    const auto [rows, meaning, initial_weights] = fingerprint(job);
    group_->require_same("data: each must read the same files",
                         fmt::format("{} {} {}", rows, meaning, initial_weights.value()));
  }
  Trainer::check_fits(holder(), held_part(plan.network), *job.samples(plan.refits), plan.trainer,
                      plan.networks());
  output_.check_room_for(job);
  if (std::error_code ignored;
      files_.resume.empty() && std::filesystem::is_regular_file(files_.checkpoint, ignored)) {
    note(fmt::format(
        "warning: this run starts afresh and may replace '{}'; --resume would go on from it",
        files_.checkpoint));
  }
  last_checkpoint_ = now_seconds();
  if (hooks_.started) hooks_.started();
}

TrainedMembers Run::fit(Job& job, const Checkpoint* resumed) {
  return Fit(*this, job).complete(resumed);
}

TrainedMembers Run::Fit::complete(const Checkpoint* resumed) {
  const bool resumes = resumed != nullptr;
  if (resumes && !take_over(*resumed)) resumed = nullptr;
  if (!plan_.only_tunes) {
    run_.output_.open_log(resumes ? std::optional(finished() + 1) : std::nullopt,
                          resumed != nullptr ? resumed->position().step : 0);
  }
  while (finished() < plan_.networks()) train_member(std::exchange(resumed, nullptr));
  if (plan_.refits) {
    members_.weights.erase(members_.weights.begin());
    members_.summaries.erase(members_.summaries.begin());
  }
  if (!plan_.only_tunes) {
    run_.output_.finish([&] { return job_.writer(FileKind::model, device_, held_, members_); },
                        stopped_short_);
  }
  return members_;
}

u64 Run::Fit::refit_epochs() const {
  // Averaging takes out the noise that members pick up late, so they go to a plateau's far end.
  constexpr double kPlateau = 0.0015;
  const MemberSummary& first = members_.summaries.front();
  u64 epochs = std::max<u64>(first.best_epoch, 1);
  const auto best = std::ranges::find(first.history, epochs, &EpochLosses::epoch);
  if (plan_.members == 1 || !plan_.options.from.empty() || best == first.history.end())
    return epochs;
  const double least = best->validation.value_or(0);
  for (const EpochLosses& later : std::span(best, first.history.end())) {
    if (later.validation.value_or(HUGE_VAL) < least + kPlateau * std::abs(least))
      epochs = later.epoch;
  }
  return epochs;
}

bool Run::Fit::take_over(const Checkpoint& resumed) {
  members_.weights = resumed.read_members(device_, held_);
  members_.summaries = resumed.members();
  const u64 old_limit = resumed.options().max_steps;
  const auto cut = std::ranges::find(members_.summaries, old_limit, &MemberSummary::steps);
  if (old_limit == plan_.max_steps || cut == members_.summaries.end()) return true;
  // Only their final weights were kept, and the optimiser's state is needed to go on.
  members_.weights.resize(cut - members_.summaries.begin());
  members_.summaries.resize(finished());
  run_.note(
      fmt::format("--max-steps {} cut ensemble member {} short, so training starts again from that "
                  "member",
                  old_limit, finished() + 1));
  return false;
}

void Run::Fit::pass_on_notice() {
  // Without a hook it is left for whoever opened the device.
  if (!run_.hooks_.note) return;
  if (const std::string notice = run_.device_->take_notice(); !notice.empty()) run_.note(notice);
}

void Run::Fit::train_member(const Checkpoint* resumed) {
  const std::shared_ptr<const TrainingSet> samples = job_.samples(is_refitting());
  if (is_refitting()) {
    run_.note(fmt::format("refitting network {} of {} on all {}, for {}", finished(), plan_.members,
                          counted(samples->samples(), "row"), counted(refit_epochs(), "epoch")));
  }
  TrainerSettings settings = plan_.trainer;
  settings.snapshot_directory = snapshot_directory(files_.model);
  u64& seed = settings.learner.seed;
  if (finished() > 0) seed = Random(seed).bits(finished());
  Trainer trainer(device_, held_,
                  job_.first_weights(device_, held_, seed, finished() - (is_refitting() ? 1 : 0)),
                  samples, settings);
  job_.prime(device_, held_, trainer);
  const TrainerPosition& at = trainer.position();
  if (resumed != nullptr) {
    resumed->restore(device_, trainer);
    run_.note(fmt::format("resuming from step {} of {}", at.step, resumed->reader().name()));
    if (finished() + 1 == plan_.networks() && at.step == plan_.max_steps)
      run_.note(
          "that step is --max-steps, so nothing is trained; raise it, or give 0 for no limit");
  }
  if (run_.group_ != nullptr)
    run_.group_->require_same("checkpoints", fmt::format("{} {}", finished(), at.step));
  take_steps(trainer);

  const Weights weights = trainer.finish();
  MemberSummary summary = is_refitting() ? members_.summaries.front()
                                         : MemberSummary{0, 0, at.best_epoch, at.best, at.history};
  summary.steps = at.step;
  summary.epochs = ceil_div(at.step, trainer.steps_in_epoch());
  members_.weights.push_back(weights);
  members_.summaries.push_back(summary);
  job_.finish_member(device_, held_, trainer, members_);
  pass_on_notice();
  if (trainer.best_weights() == nullptr) return;
  if (plan_.refits) return run_.note(fmt::format("epoch {} was the best", at.best_epoch));
  run_.note(fmt::format("keeping the weights of epoch {}", at.best_epoch));
}

void Run::Fit::take_steps(Trainer& trainer) {
  const auto step = [&] { return trainer.position().step; };
  const u64 refit_steps = is_refitting() ? refit_epochs() * trainer.steps_in_epoch() : ~u64{0};
  const auto at_limit = [&] {
    return (plan_.max_steps > 0 && step() >= plan_.max_steps) || step() >= refit_steps;
  };
  const auto at_interval = [&] {
    return files_.checkpoint_every > 0 && step() % files_.checkpoint_every == 0;
  };
  const bool is_last = finished() + 1 == plan_.networks();
  while (!trainer.done() && !at_limit()) {
    const double start = now_seconds();
    const u64 first_step = step();
    std::optional<EpochReport> epoch = trainer.advance([&] {
      return at_limit() || at_interval() ||
             run_.anyone(now_seconds() > start + kSecondsBetweenReports);
    });
    const double step_seconds = (now_seconds() - start) / static_cast<double>(step() - first_step);
    pass_on_notice();
    if (plan_.only_tunes) epoch.reset();
    if (epoch && !is_refitting()) run_.output_.log(finished() + 1, *epoch);
    if (run_.anyone(!report(trainer, step_seconds, epoch))) stop(trainer);
    if (epoch && !is_refitting() && run_.hooks_.enough && run_.anyone(run_.hooks_.enough())) break;
    if (is_last && (trainer.done() || at_limit())) break;
    if (at_interval() || (epoch && files_.checkpoint_each_epoch) ||
        run_.anyone(now_seconds() > run_.last_checkpoint_ + kSecondsBetweenCheckpoints)) {
      save_checkpoint(trainer);
    }
  }
  // A checkpoint that stays is of the run's end, wherever the run was stopped on its way.
  stopped_short_ = is_last && is_cut_short(trainer);
  if (is_last && (stopped_short_ || files_.checkpoint_was_asked_for())) save_checkpoint(trainer);
}

bool Run::Fit::report(const Trainer& trainer, double step_seconds,
                      const std::optional<EpochReport>& epoch) const {
  if (!run_.hooks_.progress) return true;
  const u64 steps = trainer.steps_in_epoch();
  const u64 done = (trainer.position().step - 1) % steps + 1;
  return run_.hooks_.progress({
      .member = finished() + (is_refitting() ? 0 : 1),
      .members = plan_.refits && !is_refitting() ? 1 : plan_.members,
      .epoch = ceil_div(trainer.position().step, steps),
      .epochs = is_refitting() ? refit_epochs() : plan_.trainer.epochs,
      .step_in_epoch = done,
      .steps_in_epoch = steps,
      .train_loss = epoch ? epoch->train_loss : trainer.epoch_loss(),
      .samples_per_second =
          epoch ? epoch->samples_per_second
                : static_cast<double>(plan_.trainer.learner.batch_size) / step_seconds,
      .seconds_left_in_epoch = static_cast<double>(steps - done) * step_seconds,
      .finished = is_refitting() ? std::nullopt : epoch,
      .refitting = is_refitting(),
  });
}

bool Run::Fit::is_cut_short(const Trainer& trainer) const {
  return plan_.max_steps > 0 &&
         (trainer.position().step == plan_.max_steps ||
          std::ranges::count(members_.summaries, plan_.max_steps, &MemberSummary::steps) > 0);
}

SafetensorsWriter Run::Fit::checkpoint_of(const Trainer& trainer) {
  trainer.check_finite();
  SafetensorsWriter writer = job_.writer(FileKind::checkpoint, device_, held_, members_);
  if (!fingerprint_) fingerprint_ = run_.fingerprint(job_);
  add_trainer(writer, device_, trainer, *fingerprint_);
  if (stopped_short_) mark_step_limit(writer);
  return writer;
}

void Run::Fit::save_checkpoint(const Trainer& trainer) {
  run_.last_checkpoint_ = now_seconds();
  if (!files_.checkpoint.empty()) run_.output_.save_checkpoint(checkpoint_of(trainer));
}

void Run::Fit::stop(const Trainer& trainer) {
  const std::string remedy =
      files_.checkpoint.empty()
          ? ""
          : "; continue with --resume " + run_.output_.save_last_checkpoint(checkpoint_of(trainer));
  fail(ErrorCode::cancelled, "training was stopped after step {}{}", trainer.position().step,
       remedy);
}

}  // namespace weft
