#include "weft/models/training/run.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "weft/models/store/background.h"
#include "weft/models/store/checkpoint.h"
#include "weft/models/training/row_set.h"
#include "weft/models/tuning/option_values.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr double kSecondsBetweenReports = 0.1;
/// Unasked, a long run still saves this often, so that a crash costs minutes and not hours.
constexpr double kSecondsBetweenCheckpoints = 600;

}  // namespace

Run::Run(const TrainPlan& plan, const TrainingData& data, const TrainingData& final_data,
         const FirstWeights& first_weights, const TrainHooks& hooks, Device& device,
         ProcessGroup* group)
    : plan_(plan),
      data_(data),
      final_data_(final_data),
      first_weights_(first_weights),
      hooks_(hooks),
      device_(device),
      group_(group),
      held_(group != nullptr ? group->held_part(plan.network) : plan.network),
      description_(plan.description),
      output_(plan.files, hooks, group),
      initial_weights_(hash_files(initial_weight_files(plan.description.options))),
      last_checkpoint_(now_seconds()) {
  description_.schema = final_data.schema;
  description_.background = draw_background(final_data.schema, final_data.train);
  description_.train_rows += final_data.train.rows - data.train.rows;
}

void Run::complete(const Checkpoint* resumed) {
  note(fmt::format("model: {} with {} weights; {}, batch size {}", description_.architecture.name,
                   plan_.network.weight_count(),
                   name_of(plan_.trainer.learner.optimizer.dense.rule.kind),
                   plan_.trainer.learner.batch_size));
  Trainer::check_fits(device_, held_,
                      *make_row_set(held_, final_data_.train, {}, plan_.trainer.learner),
                      plan_.trainer, plan_.networks());
  output_.check_room_for(plan_, data_.validation.rows > 0);
  if (resumed == nullptr) {
    if (std::error_code ignored;
        std::filesystem::is_regular_file(plan_.files.checkpoint, ignored)) {
      note(fmt::format(
          "warning: this run starts afresh and may replace '{}'; --resume would go on from it",
          plan_.files.checkpoint));
    }
    output_.open_log(std::nullopt, 0);
  } else {
    if (!take_over(*resumed)) resumed = nullptr;
    output_.open_log(members_.size() + 1, resumed != nullptr ? resumed->position().step : 0);
  }
  if (hooks_.started) hooks_.started();

  train_members(resumed);
  if (plan_.refits) {
    members_.erase(members_.begin());
    description_.members.erase(description_.members.begin());
  }
  output_.finish(
      [&] { return model_writer(FileKind::model, device_, description_, held_, members_); },
      stopped_short_);
}

u64 Run::refit_epochs() const {
  // Averaging takes out the noise that members pick up late, so they go to a plateau's far end.
  constexpr double kPlateau = 0.0015;
  const MemberSummary& first = description_.members.front();
  u64 epochs = std::max<u64>(first.best_epoch, 1);
  const auto best = std::ranges::find(first.history, epochs, &EpochLosses::epoch);
  if (plan_.members == 1 || first_weights_.goes_on() || best == first.history.end()) return epochs;
  const double least = best->validation.value_or(0);
  for (const EpochLosses& later : std::span(best, first.history.end())) {
    if (later.validation.value_or(HUGE_VAL) < least + kPlateau * std::abs(least))
      epochs = later.epoch;
  }
  return epochs;
}

bool Run::take_over(const Checkpoint& resumed) {
  members_ = resumed.read_members(device_, held_);
  description_.members = resumed.description().members;
  const u64 old_limit = resumed.description().options.max_steps;
  const auto cut = std::ranges::find(description_.members, old_limit, &MemberSummary::steps);
  if (old_limit == plan_.max_steps || cut == description_.members.end()) return true;
  // Only their final weights were kept, and the optimiser's state is needed to go on.
  members_.resize(cut - description_.members.begin());
  description_.members.resize(members_.size());
  note(
      fmt::format("--max-steps {} cut ensemble member {} short, so training starts again from that "
                  "member",
                  old_limit, members_.size() + 1));
  return false;
}

void Run::note(const std::string& line) const {
  if (hooks_.note) hooks_.note(line);
}

void Run::pass_on_notice() {
  // Without a hook it is left for whoever opened the device.
  if (!hooks_.note) return;
  const std::string notice = (group_ != nullptr ? group_->device() : device_).take_notice();
  if (!notice.empty()) note(notice);
}

void Run::train_members(const Checkpoint* resumed) {
  TrainerSettings settings = plan_.trainer;
  // The model's folder need not exist on the other machines.
  if (!leads() && !std::filesystem::exists(settings.snapshot_directory))
    settings.snapshot_directory.clear();
  const u64 seed = settings.learner.seed;
  while (members_.size() < plan_.networks()) {
    const TrainingData& data = is_refitting() ? final_data_ : data_;
    if (is_refitting()) {
      note(fmt::format("refitting network {} of {} on all {}, for {}", members_.size(),
                       plan_.members, counted(data.train.rows, "row"),
                       counted(refit_epochs(), "epoch")));
    }
    settings.learner.seed = members_.empty() ? seed : Random(seed).bits(members_.size());
    const Weights weights = first_weights_.make(device_, held_, settings.learner.seed,
                                                members_.size() - (is_refitting() ? 1 : 0));
    Trainer trainer(device_, held_, weights, data.train, data.validation, settings);
    first_weights_.prime(device_, held_, description_.options, trainer);
    if (resumed != nullptr) {
      resumed->restore(device_, trainer);
      note(fmt::format("resuming from step {} of {}", trainer.position().step,
                       resumed->reader().name()));
      if (members_.size() + 1 == plan_.networks() && trainer.position().step == plan_.max_steps)
        note("that step is --max-steps, so nothing is trained; raise it, or give 0 for no limit");
      resumed = nullptr;
    }
    if (group_ != nullptr)
      group_->require_same("checkpoints",
                           fmt::format("{} {}", members_.size(), trainer.position().step));
    train_member(trainer);
  }
}

void Run::train_member(Trainer& trainer) {
  const RunFiles& files = plan_.files;
  const auto step = [&] { return trainer.position().step; };
  const u64 refit_steps = is_refitting() ? refit_epochs() * trainer.steps_in_epoch() : ~u64{0};
  const auto at_limit = [&] {
    return (plan_.max_steps > 0 && step() >= plan_.max_steps) || step() >= refit_steps;
  };
  const auto at_interval = [&] {
    return files.checkpoint_every > 0 && step() % files.checkpoint_every == 0;
  };
  const bool is_last = members_.size() + 1 == plan_.networks();
  while (!trainer.done() && !at_limit()) {
    const double start = now_seconds();
    const u64 first_step = step();
    const std::optional<EpochReport> epoch = trainer.advance([&] {
      return at_limit() || at_interval() || anyone(now_seconds() > start + kSecondsBetweenReports);
    });
    const double step_seconds = (now_seconds() - start) / static_cast<double>(step() - first_step);
    pass_on_notice();
    if (epoch && !is_refitting()) output_.log(members_.size() + 1, *epoch);
    if (anyone(!report(trainer, step_seconds, epoch))) stop(trainer);
    if (epoch && !is_refitting() && hooks_.enough && anyone(hooks_.enough())) break;
    if (is_last && (trainer.done() || at_limit())) break;
    if (at_interval() || (epoch && files.checkpoint_each_epoch) ||
        anyone(now_seconds() > last_checkpoint_ + kSecondsBetweenCheckpoints)) {
      save_checkpoint(trainer);
    }
  }
  // A checkpoint that stays is of the run's end, wherever the run was stopped on its way.
  stopped_short_ = is_last && is_cut_short(trainer);
  if (is_last && (stopped_short_ || files.checkpoint_was_asked_for())) save_checkpoint(trainer);
  const Weights weights = trainer.finish();
  pass_on_notice();
  const TrainerPosition& end = trainer.position();
  MemberSummary summary = is_refitting()
                              ? description_.members.front()
                              : MemberSummary{0, 0, end.best_epoch, end.best, end.history};
  summary.steps = end.step;
  summary.epochs = ceil_div(end.step, trainer.steps_in_epoch());
  members_.push_back(weights);
  description_.members.push_back(summary);
  if (end.best_epoch == 0) return;
  if (plan_.refits) return note(fmt::format("epoch {} was the best", end.best_epoch));
  note(fmt::format("keeping the weights of epoch {}", end.best_epoch));
}

bool Run::report(const Trainer& trainer, double step_seconds,
                 const std::optional<EpochReport>& epoch) const {
  if (!hooks_.progress) return true;
  const u64 steps = trainer.steps_in_epoch();
  const u64 done = (trainer.position().step - 1) % steps + 1;
  return hooks_.progress({
      .member = members_.size() + (is_refitting() ? 0 : 1),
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

bool Run::is_cut_short(const Trainer& trainer) const {
  return plan_.max_steps > 0 &&
         (trainer.position().step == plan_.max_steps ||
          std::ranges::count(description_.members, plan_.max_steps, &MemberSummary::steps) > 0);
}

SafetensorsWriter Run::checkpoint_of(const Trainer& trainer) {
  trainer.check_finite();
  SafetensorsWriter writer =
      model_writer(FileKind::checkpoint, device_, description_, held_, members_);
  if (!fingerprint_) fingerprint_ = fingerprint_of(data_, initial_weights_);
  add_trainer(writer, device_, trainer, *fingerprint_);
  if (stopped_short_) mark_step_limit(writer);
  return writer;
}

void Run::save_checkpoint(const Trainer& trainer) {
  last_checkpoint_ = now_seconds();
  if (!plan_.files.checkpoint.empty()) output_.save_checkpoint(checkpoint_of(trainer));
}

void Run::stop(const Trainer& trainer) {
  const std::string remedy =
      plan_.files.checkpoint.empty()
          ? ""
          : "; continue with --resume " + output_.save_last_checkpoint(checkpoint_of(trainer));
  fail(ErrorCode::cancelled, "training was stopped after step {}{}", trainer.position().step,
       remedy);
}

}  // namespace weft
