#include "weft/models/training/run.h"

#include <filesystem>

#include "weft/models/store/checkpoint.h"
#include "weft/models/tuning/option_values.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr double kSecondsBetweenReports = 0.1;
/// Unasked, a long run still saves this often, so that a crash costs minutes and not hours.
constexpr double kSecondsBetweenCheckpoints = 600;

}  // namespace

Run::Run(const TrainPlan& plan, const TrainingData& data, const FirstWeights& first_weights,
         const TrainHooks& hooks, Device& device, Team* team)
    : plan_(plan),
      data_(data),
      first_weights_(first_weights),
      hooks_(hooks),
      device_(device),
      team_(team),
      held_(team != nullptr ? team->held_part(plan.network) : plan.network),
      description_(plan.description),
      last_checkpoint_(now_seconds()) {}

void Run::complete(const Checkpoint* resumed) {
  const RunFiles& files = plan_.files;
  note(fmt::format("model: {} with {} weights; {}, batch size {}", description_.architecture.name,
                   plan_.network.weight_count(),
                   name_of(plan_.trainer.learner.optimizer.dense.rule.kind),
                   plan_.trainer.learner.batch_size));
  Trainer::check_fits(device_, held_, data_.train, plan_.trainer, plan_.members);
  if (resumed != nullptr) {
    members_ = resumed->read_members(device_, held_);
    description_.members = resumed->description().members;
  }
  if (!files.log.empty() && leads()) log_.emplace(files.log, resumed != nullptr);
  if (hooks_.started) hooks_.started();

  train_members(resumed);
  if (!files.model.empty())
    save(model_writer(FileKind::model, device_, description_, held_, members_), files.model);
  if (files.checkpoint_is_safeguard && (saved_checkpoint_ || resumed != nullptr) &&
      !stopped_short_ && leads())
    std::filesystem::remove(files.checkpoint);
}

void Run::note(const std::string& line) const {
  if (hooks_.note) hooks_.note(line);
}

void Run::train_members(const Checkpoint* resumed) {
  TrainerSettings settings = plan_.trainer;
  // The model's folder need not exist on the other machines.
  if (!leads() && !std::filesystem::exists(settings.snapshot_directory))
    settings.snapshot_directory.clear();
  const u64 seed = settings.learner.seed;
  while (members_.size() < plan_.members) {
    settings.learner.seed = members_.empty() ? seed : Random(seed).bits(members_.size());
    const Weights weights = first_weights_.make(device_, held_, settings.learner.seed);
    Trainer trainer(device_, held_, weights, data_.train, data_.validation, settings,
                    team_ == nullptr
                        ? nullptr
                        : team_->make_stepper(plan_.network, held_, weights, data_.train,
                                              data_.validation, settings.learner));
    if (resumed != nullptr) {
      resumed->restore(device_, trainer);
      note(fmt::format("resuming from step {} of {}", trainer.position().step,
                       resumed->reader().name()));
      resumed = nullptr;
    }
    if (team_ != nullptr)
      team_->require_same("checkpoints",
                          fmt::format("{} {}", members_.size(), trainer.position().step));
    train_member(trainer);
  }
}

void Run::train_member(Trainer& trainer) {
  const RunFiles& files = plan_.files;
  const auto step = [&] { return trainer.position().step; };
  const auto at_limit = [&] { return plan_.max_steps > 0 && step() >= plan_.max_steps; };
  const auto at_interval = [&] {
    return files.checkpoint_every > 0 && step() % files.checkpoint_every == 0;
  };
  while (!trainer.done() && !at_limit()) {
    const double start = now_seconds();
    const u64 first_step = step();
    const std::optional<EpochReport> epoch = trainer.advance([&] {
      return at_limit() || at_interval() || anyone(now_seconds() > start + kSecondsBetweenReports);
    });
    const double step_seconds = (now_seconds() - start) / static_cast<double>(step() - first_step);
    if (epoch && log_) log_->add(members_.size() + 1, *epoch);
    if (anyone(!report(trainer, step_seconds, epoch))) stop(trainer);
    if (at_limit() || at_interval() || (epoch && files.checkpoint_each_epoch) ||
        anyone(now_seconds() > last_checkpoint_ + kSecondsBetweenCheckpoints)) {
      save_checkpoint(trainer);
    }
  }
  stopped_short_ = at_limit();
  members_.push_back(trainer.finish());
  const TrainerPosition& end = trainer.position();
  description_.members.push_back(
      {end.step, ceil_div(end.step, trainer.steps_in_epoch()), end.best_epoch, end.best});
  if (end.best_epoch > 0) note(fmt::format("keeping the weights of epoch {}", end.best_epoch));
}

bool Run::report(const Trainer& trainer, double step_seconds,
                 const std::optional<EpochReport>& epoch) const {
  if (!hooks_.progress) return true;
  const u64 steps = trainer.steps_in_epoch();
  const u64 done = (trainer.position().step - 1) % steps + 1;
  return hooks_.progress({
      .member = members_.size() + 1,
      .members = plan_.members,
      .epoch = ceil_div(trainer.position().step, steps),
      .epochs = plan_.trainer.epochs,
      .step_in_epoch = done,
      .steps_in_epoch = steps,
      .train_loss = epoch ? epoch->train_loss : trainer.epoch_loss(),
      .samples_per_second =
          epoch ? epoch->samples_per_second
                : static_cast<double>(plan_.trainer.learner.batch_size) / step_seconds,
      .seconds_left_in_epoch = static_cast<double>(steps - done) * step_seconds,
      .finished = epoch,
  });
}

void Run::save(const SafetensorsWriter& writer, const std::string& path) const {
  leads() ? writer.save(path) : writer.contribute();
  // A process that left now would end the one that is still writing.
  anyone(false);
}

void Run::save_checkpoint(const Trainer& trainer) {
  last_checkpoint_ = now_seconds();
  if (plan_.files.checkpoint.empty()) return;
  trainer.check_finite();
  SafetensorsWriter writer =
      model_writer(FileKind::checkpoint, device_, description_, held_, members_);
  if (!fingerprint_) fingerprint_ = fingerprint_of(data_);
  add_trainer(writer, device_, trainer, *fingerprint_);
  save(writer, plan_.files.checkpoint);
  saved_checkpoint_ = true;
}

void Run::stop(const Trainer& trainer) {
  save_checkpoint(trainer);
  const std::string remedy =
      saved_checkpoint_ ? fmt::format("; continue with --resume {}", plan_.files.checkpoint) : "";
  fail(ErrorCode::cancelled, "training was stopped after step {}{}", trainer.position().step,
       remedy);
}

}  // namespace weft
