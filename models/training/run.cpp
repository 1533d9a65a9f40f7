#include "weft/models/training/run.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <utility>

#include "weft/models/step/table_cache.h"
#include "weft/models/training/members.h"
#include "weft/models/training/table_placement.h"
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
  if (hooks.note && device->partners.empty()) hooks.note("device: " + describe(*device));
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

/// The last epoch whose validation loss was all but the best one's.
u64 end_of_plateau(u64 best_epoch, std::span<const EpochLosses> history) {
  constexpr double kPlateau = 0.0015;
  const auto best = std::ranges::find(history, best_epoch, &EpochLosses::epoch);
  if (best == history.end()) return best_epoch;
  const double least = best->validation.value_or(0);
  u64 epoch = best_epoch;
  for (const EpochLosses& later : std::span(best, history.end())) {
    if (later.validation.value_or(HUGE_VAL) < least + kPlateau * std::abs(least))
      epoch = later.epoch;
  }
  return epoch;
}

}  // namespace

/// One job in training.
class Run::Fit {
 public:
  Fit(Run& run, Job& job) : run_(run), job_(job), held_(run.held_part(plan_.network)) {}

  TrainedMembers complete(const Checkpoint* resumed);

 private:
  /// A first network that is not to be kept counts until the job ends.
  u64 finished() const { return members_.weights.size(); }
  /// Of the leading network among the members, from 1.
  u64 place() const { return finished() + (is_refitting() && plan_.drops_first() ? 0 : 1); }
  bool is_refitting() const { return finished() >= plan_.validated(); }
  /// While the validated networks train, this is what is known so far, and it can only grow.
  u64 refit_epochs() const;
  void pass_on_notice();
  /// Makes the members' weights whole on the first device, or beside it.
  void gather_members();

  /// Takes over the finished members that still stand. Returns whether the one in training does.
  bool take_over(const Checkpoint& resumed);
  /// The member so many places after the one whose turn it is. It starts if it has not yet.
  Member& member(u64 ahead);
  /// That one, and the later ones that can train beside it.
  std::vector<Member*> advancing();
  void train_member(const Checkpoint* resumed);
  void take_steps(Member& leader);
  bool report(const Trainer& trainer, double step_seconds, const EpochReport* epoch) const;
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
  Lockstep lockstep_{device_};
  std::deque<Member> started_;
  std::optional<Fingerprint> fingerprint_;
  bool stopped_short_ = false;
};

Run::Run(const TrainOptions& options, const CommandFiles& files, const TrainHooks& hooks,
         std::shared_ptr<Device> device, ProcessGroup* group)
    : hooks_(with_harmless_notes(hooks)),
      files_(run_files(options)),
      claims_(group == nullptr || group->leads() ? files.claim() : OutputClaims()),
      device_(group != nullptr ? std::shared_ptr<Device>(device, &group->device())
                               : device_for(options, hooks_, std::move(device))),
      devices_(device_->partners.empty() ? nullptr
                                         : std::make_unique<DeviceGroup>(with_partners(device_))),
      group_(devices_ ? &devices_->first() : group),
      output_(files_, hooks_, group_),
      initial_weights_(hash_files(initial_weight_files(options))) {
  if (!devices_) return;
  for (const std::string& line : group_->notes()) note(line);
}

Run::Run(const Run& first, ProcessGroup& partner)
    : files_(first.files_),
      device_(first.device_, &partner.device()),
      group_(&partner),
      has_begun_(true),
      output_(files_, hooks_, group_),
      initial_weights_(first.initial_weights_),
      last_checkpoint_(now_seconds()) {
  // All devices vote on it, or none.
  if (first.hooks_.enough) hooks_.enough = [] { return false; };
}

void Run::on_each_device(FunctionRef<void(Run&)> work) {
  if (!devices_) return work(*this);
  devices_->run([&](ProcessGroup& group) {
    if (group.leads()) return work(*this);
    Run partner(*this, group);
    work(partner);
  });
}

void Run::note(const std::string& line) const {
  if (hooks_.note) hooks_.note(line);
}

Network Run::held_part(const Network& whole) const {
  if (group_ != nullptr) return group_->held_part(whole);
  Network held = whole;
  if (caches_tables_) keep_tables_on_host(held, *device_);
  return held;
}

void Run::find_room(const Job& job) {
  const TrainPlan& plan = job.plan();
  const std::shared_ptr<const TrainingSet> samples = job.samples(plan.refits);
  Network held = held_part(plan.network);
  const std::string moved = place_tables(held, holder(), *samples, plan.trainer, plan.networks());
  if (!moved.empty()) note(moved);
  caches_tables_ = held.table_host() != nullptr;
}

void Run::begin(const Job& job) {
  has_begun_ = true;
  const TrainPlan& plan = job.plan();
  if (group() != nullptr) {
    TrainOptions shared = plan.options;
    shared.precision = Precision::fp32;
    group_->require_same("options",
                         fmt::format("{} {} {} {}", shared.to_json(), files_.checkpoint_every,
                                     files_.checkpoint_each_epoch, files_.checkpoint.empty()));
    const auto [rows, meaning, initial_weights] = fingerprint(job);
    group_->require_same("data: each must read the same files",
                         fmt::format("{} {} {}", rows, meaning, initial_weights.value()));
  }
  on_each_device([&](Run& run) { run.find_room(job); });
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
  if (!has_begun_) begin(job);
  TrainedMembers members;
  on_each_device([&](Run& run) {
    const std::unique_ptr<Job> own = &run != this ? job.for_partner(run.device_) : nullptr;
    TrainedMembers trained = Fit(run, own ? *own : job).complete(resumed);
    if (&run == this) members = std::move(trained);
  });
  return members;
}

TrainedMembers Run::Fit::complete(const Checkpoint* resumed) {
  const bool resumes = resumed != nullptr;
  if (resumes && !take_over(*resumed)) resumed = nullptr;
  if (!plan_.only_tunes) {
    run_.output_.open_log(resumes ? std::optional(finished() + 1) : std::nullopt,
                          resumed != nullptr ? resumed->position().step : 0);
  }
  if (run_.group_ == nullptr && !run_.caches_tables_ && (plan_.refits || !run_.hooks_.enough) &&
      plan_.networks() > 1) {
    lockstep_ =
        Lockstep(device_, held_, *job_.samples(plan_.refits), plan_.trainer, plan_.networks());
  }
  for (; finished() < plan_.networks(); started_.pop_front())
    train_member(std::exchange(resumed, nullptr));
  if (plan_.drops_first()) {
    members_.weights.erase(members_.weights.begin());
    members_.summaries.erase(members_.summaries.begin());
  }
  if (!plan_.only_tunes) {
    run_.output_.finish([&] { return job_.writer(FileKind::model, device_, held_, members_); },
                        stopped_short_);
  }
  if (run_.group_ != nullptr && run_.group_->is_one_process() && job_.returns_weights())
    gather_members();
  return members_;
}

void Run::Fit::gather_members() {
  Network whole = plan_.network;
  place_for_prediction(whole, *run_.device_, finished());
  for (Weights& weights : members_.weights)
    weights = run_.group_->gather(held_, weights, whole, *run_.device_);
}

u64 Run::Fit::refit_epochs() const {
  // Averaging takes out the noise that members pick up late, so they go to a plateau's far end.
  // The history has only the loss, whose plateau says nothing of another metric.
  const std::string& metric = plan_.trainer.stop_metric;
  const bool averages = plan_.members > 1 && plan_.options.from.empty() &&
                        (metric.empty() || is_one_of(metric, "loss log_loss rmse"));
  const auto epochs_of = [&](const auto& record) {
    return averages ? end_of_plateau(record.best_epoch, record.history) : record.best_epoch;
  };
  u64 total = 0;
  for (u64 number = 0; number < plan_.validated(); ++number) {
    total += number < finished() ? epochs_of(members_.summaries[number])
                                 : epochs_of(started_[number - finished()].trainer->position());
  }
  return std::max<u64>(ceil_div(total, plan_.validated()), 1);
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

Member& Run::Fit::member(u64 ahead) {
  const u64 number = finished() + ahead;
  const bool refits = number >= plan_.validated();
  if (ahead == started_.size()) {
    TrainerSettings settings = plan_.trainer;
    settings.snapshot_directory = snapshot_directory(files_.model);
    u64& seed = settings.learner.seed;
    if (number > 0) seed = Random(seed).bits(number);
    const u64 place = number - (refits && plan_.drops_first() ? 1 : 0);
    const auto samples = number < plan_.folds ? job_.fold(number) : job_.samples(refits);
    started_.push_back({std::make_unique<Trainer>(lockstep_.device_of(number), held_,
                                                  job_.first_weights(device_, held_, seed, place),
                                                  samples, settings),
                        lockstep_.share_of(number)});
    job_.prime(device_, held_, *started_.back().trainer);
  }
  Member& found = started_[ahead];
  found.last_step = refits ? refit_epochs() * found.trainer->steps_in_epoch() : ~u64{0};
  if (plan_.max_steps > 0) found.last_step = std::min(found.last_step, plan_.max_steps);
  return found;
}

std::vector<Member*> Run::Fit::advancing() {
  std::vector<Member*> chosen;
  const u64 most = std::min(lockstep_.most_started(), plan_.networks() - finished());
  for (u64 ahead = 0; chosen.size() < lockstep_.at_once() && ahead < most; ++ahead) {
    if (Member& next = member(ahead); next.can_advance()) chosen.push_back(&next);
  }
  return chosen;
}

void Run::Fit::train_member(const Checkpoint* resumed) {
  Member& leader = member(0);
  Trainer& trainer = *leader.trainer;
  if (is_refitting()) {
    run_.note(fmt::format("refitting network {} of {} on all the rows, for {}", place(),
                          plan_.members, counted(refit_epochs(), "epoch")));
  }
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
  take_steps(leader);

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
  if (plan_.drops_first()) return run_.note(fmt::format("epoch {} was the best", at.best_epoch));
  run_.note(fmt::format("keeping the weights of epoch {}", at.best_epoch));
}

void Run::Fit::take_steps(Member& leader) {
  Trainer& trainer = *leader.trainer;
  u64 saved_step = leader.epochs.empty() ? leader.step() : 0;
  const auto at_interval = [&] {
    const u64 every = files_.checkpoint_every;
    return every > 0 && leader.step() / every > saved_step / every;
  };
  const bool is_last = finished() + 1 == plan_.networks();
  while (leader.can_advance() || !leader.epochs.empty() || leader.failure) {
    const double start = now_seconds();
    const u64 first_step = leader.step();
    if (leader.epochs.empty() && !leader.failure) {
      lockstep_.advance(advancing(), at_interval, [&] {
        return run_.anyone(now_seconds() > start + kSecondsBetweenReports);
      });
    }
    const double step_seconds =
        (now_seconds() - start) / static_cast<double>(std::max<u64>(leader.step() - first_step, 1));
    pass_on_notice();
    std::vector<EpochReport> epochs = std::exchange(leader.epochs, {});
    if (plan_.only_tunes) epochs.clear();
    for (const EpochReport& epoch : epochs) {
      if (!is_refitting()) run_.output_.log(finished() + 1, epoch);
    }
    const auto goes_on = [&](const EpochReport& epoch) {
      return report(trainer, step_seconds, &epoch);
    };
    const bool stops = !std::ranges::all_of(epochs, goes_on);
    if (leader.failure) std::rethrow_exception(leader.failure);
    if (run_.anyone(epochs.empty() ? !report(trainer, step_seconds, nullptr) : stops))
      stop(trainer);
    if (!epochs.empty() && !is_refitting() && run_.hooks_.enough &&
        run_.anyone(run_.hooks_.enough()))
      break;
    if (is_last && !leader.can_advance()) break;
    if (at_interval() || (!epochs.empty() && files_.checkpoint_each_epoch) ||
        run_.anyone(now_seconds() > run_.last_checkpoint_ + kSecondsBetweenCheckpoints)) {
      save_checkpoint(trainer);
      saved_step = leader.step();
    }
  }
  // A checkpoint that stays is of the run's end, wherever the run was stopped on its way.
  stopped_short_ = is_last && is_cut_short(trainer);
  if (is_last && (stopped_short_ || files_.checkpoint_was_asked_for())) save_checkpoint(trainer);
}

bool Run::Fit::report(const Trainer& trainer, double step_seconds, const EpochReport* epoch) const {
  if (!run_.hooks_.progress) return true;
  const u64 steps = trainer.steps_in_epoch();
  const u64 step = epoch ? epoch->step : trainer.position().step;
  const u64 done = (step - 1) % steps + 1;
  return run_.hooks_.progress({
      .member = place(),
      .members = plan_.drops_first() && !is_refitting() ? 1 : plan_.members,
      .epoch = ceil_div(step, steps),
      .epochs = is_refitting() ? refit_epochs() : plan_.trainer.epochs,
      .step_in_epoch = done,
      .steps_in_epoch = steps,
      .train_loss = epoch ? epoch->train_loss : trainer.epoch_loss(),
      .samples_per_second =
          epoch ? epoch->samples_per_second
                : static_cast<double>(plan_.trainer.learner.batch_size) / step_seconds,
      .seconds_left_in_epoch = static_cast<double>(steps - done) * step_seconds,
      .finished = is_refitting() || !epoch ? std::nullopt : std::optional(*epoch),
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
