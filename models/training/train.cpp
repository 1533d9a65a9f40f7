#include "weft/models/train.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "weft/data/encode/crosses.h"
#include "weft/models/store/checkpoint.h"
#include "weft/models/training/first_weights.h"
#include "weft/models/training/team.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/runtime/registry.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr double kSecondsBetweenReports = 0.1;
/// Unasked, a long run still saves this often, so that a crash costs minutes and not hours.
constexpr double kSecondsBetweenCheckpoints = 600;

/// The readers go back to their threads for each few chunks, which is the time to ask the hook.
class WatchedThreads : public Threads {
 public:
  WatchedThreads(Threads& threads, const TrainHooks& hooks) : threads_(threads), hooks_(hooks) {}

  u32 count() const override { return threads_.count(); }
  void run(u64 tasks, FunctionRef<void(u64)> task) override {
    if (hooks_.reading && std::this_thread::get_id() == caller_ && !hooks_.reading())
      fail(ErrorCode::cancelled, "training was stopped while the data was read");
    threads_.run(tasks, task);
  }

 private:
  Threads& threads_;
  const TrainHooks& hooks_;
  std::thread::id caller_ = std::this_thread::get_id();
};

void check_outputs(const Source& source, const std::optional<Source>& validation,
                   const TrainOptions& options) {
  std::vector<std::string> taken = source.paths;
  if (validation) taken.insert(taken.end(), validation->paths.begin(), validation->paths.end());
  if (load_options(options).validation) taken.push_back(options.validation);
  for (const std::string& entry : options.init_embeddings)
    taken.push_back(split_assignment(entry).value);
  std::vector<std::filesystem::path> outputs;
  for (const std::string& path : {options.out, checkpoint_path(options), options.log}) {
    if (path.empty()) continue;
    check_writable(path, taken);
    const auto place = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    require(path.starts_with("/dev/") || std::ranges::find(outputs, place) == outputs.end(),
            "'{}' is named for two of the model, the checkpoint and the log", path);
    outputs.push_back(place);
  }
}

/// One call of train(): the members of an ensemble in turn, with their reports and checkpoints.
class Run {
 public:
  Run(const TrainingData& data, TrainOptions options, const TrainHooks& hooks, Device& device,
      Team* team = nullptr)
      : data_(data),
        hooks_(hooks),
        device_(device),
        team_(team),
        first_weights_(data, options, [this](const std::string& line) { note(line); }),
        description_(describe(data, with_defaults(std::move(options), data))),
        network_(network_for(description_.architecture, data.schema)),
        held_(team != nullptr ? team->held_part(network_) : network_),
        checkpoint_path_(checkpoint_path(description_.options)) {}

  Model complete(std::shared_ptr<Device> device) {
    train_members();
    Model model(std::move(device), description_, members_);
    if (!description_.options.out.empty()) model.save(description_.options.out);
    if (checkpoint_is_spent_) std::filesystem::remove(checkpoint_path_);
    return model;
  }

  void complete_in_team() {
    TrainOptions shared = description_.options;
    shared.precision = Precision::fp32;
    team_->require_same("options",
                        fmt::format("{} {} {} {}", shared.to_json(), shared.checkpoint_every,
                                    shared.checkpoint.empty(), checkpoint_path_.empty()));
    fingerprint_ = fingerprint_of(data_);
    team_->require_same("data: each must read the same files", std::to_string(*fingerprint_));
    train_members();
    save(model_writer(FileKind::model, device_, description_, held_, members_), shared.out);
    if (checkpoint_is_spent_ && leads()) std::filesystem::remove(checkpoint_path_);
  }

 private:
  bool leads() const { return team_ == nullptr || team_->leads(); }
  /// Clocks and signals differ between processes, and all must decide alike.
  bool anyone(bool mine) const { return team_ != nullptr ? team_->any(mine) : mine; }

  void save(const SafetensorsWriter& writer, const std::string& path) const {
    leads() ? writer.save(path) : writer.contribute();
    // A process that left now would end the one that is still writing.
    anyone(false);
  }

  std::unique_ptr<Stepper> stepper_for(const Weights& weights,
                                       const LearnerSettings& settings) const {
    if (team_ == nullptr) return nullptr;
    return team_->make_stepper(network_, held_, weights, data_.train, data_.validation, settings);
  }

  void train_members() {
    const TrainOptions& options = description_.options;
    TrainerSettings settings = trainer_settings(options, data_.schema);
    note(fmt::format("model: {} with {} weights; {}, batch size {}", description_.architecture.name,
                     network_.weight_count(), name_of(settings.learner.optimizer.dense.rule.kind),
                     settings.learner.batch_size));
    Trainer::check_fits(device_, held_, data_.train, settings, options.ensemble.value());
    // The model's folder need not exist on the other machines.
    if (!leads() && !std::filesystem::exists(settings.snapshot_directory))
      settings.snapshot_directory.clear();
    std::optional<ModelFile> resumed;
    if (!options.resume.empty()) {
      check_resumable(resumed.emplace(options.resume, FileKind::checkpoint), options,
                      fingerprint_of(data_));
      members_ = resumed->read_members(device_, held_);
      description_.members = resumed->description().members;
    }
    if (!options.log.empty() && leads())
      log_.open(options.log, resumed ? std::ios::app : std::ios::trunc);
    if (hooks_.started) hooks_.started();

    while (members_.size() < options.ensemble.value()) {
      settings.learner.seed =
          members_.empty() ? options.seed : Random(options.seed).bits(members_.size());
      const Weights weights = first_weights_.make(device_, held_, settings.learner.seed);
      Trainer trainer(device_, held_, weights, data_.train, data_.validation, settings,
                      stepper_for(weights, settings.learner));
      if (resumed) {
        resumed->restore(device_, trainer);
        note(fmt::format("resuming from step {} of {}", trainer.position().step, resumed->name()));
        resumed.reset();
      }
      if (team_ != nullptr)
        team_->require_same("checkpoints",
                            fmt::format("{} {}", members_.size(), trainer.position().step));
      train_member(trainer, settings);
    }
  }

  static ModelDescription describe(const TrainingData& data, const TrainOptions& options) {
    return {data.schema, options, architecture_for(options, data.schema), data.train.rows, {}};
  }

  void note(const std::string& line) const {
    if (hooks_.note) hooks_.note(line);
  }

  void train_member(Trainer& trainer, const TrainerSettings& settings) {
    const TrainOptions& options = description_.options;
    const auto step = [&] { return trainer.position().step; };
    const auto at_limit = [&] { return options.max_steps > 0 && step() >= options.max_steps; };
    const auto at_interval = [&] {
      return options.checkpoint_every > 0 && step() % options.checkpoint_every == 0;
    };
    while (!trainer.done() && !at_limit()) {
      const double start = now_seconds();
      const u64 first_step = step();
      const std::optional<EpochReport> epoch = trainer.advance([&] {
        return at_limit() || at_interval() ||
               anyone(now_seconds() > start + kSecondsBetweenReports);
      });
      const double step_seconds =
          (now_seconds() - start) / static_cast<double>(step() - first_step);
      if (epoch) write_log(*epoch);
      if (anyone(!report(trainer, settings, step_seconds, epoch))) stop(trainer);
      if (at_limit() || at_interval() || (epoch && !options.checkpoint.empty()) ||
          anyone(now_seconds() > last_checkpoint_ + kSecondsBetweenCheckpoints)) {
        save_checkpoint(trainer);
      }
    }
    // A checkpoint beside the model was a safeguard, unless the user asked for it or stopped short.
    checkpoint_is_spent_ = (saved_checkpoint_ || !options.resume.empty()) && !options.out.empty() &&
                           checkpoint_path_ == options.out + ".checkpoint" &&
                           options.checkpoint.empty() && options.checkpoint_every == 0 &&
                           !at_limit();
    members_.push_back(trainer.finish());
    const TrainerPosition& end = trainer.position();
    description_.members.push_back(
        {end.step, ceil_div(end.step, trainer.steps_in_epoch()), end.best_epoch, end.best});
    if (end.best_epoch > 0) note(fmt::format("keeping the weights of epoch {}", end.best_epoch));
  }

  bool report(const Trainer& trainer, const TrainerSettings& settings, double step_seconds,
              const std::optional<EpochReport>& epoch) const {
    if (!hooks_.progress) return true;
    const u64 steps = trainer.steps_in_epoch();
    const u64 done = (trainer.position().step - 1) % steps + 1;
    return hooks_.progress({
        .member = members_.size() + 1,
        .members = description_.options.ensemble.value(),
        .epoch = ceil_div(trainer.position().step, steps),
        .epochs = settings.epochs,
        .step_in_epoch = done,
        .steps_in_epoch = steps,
        .train_loss = epoch ? epoch->train_loss : trainer.epoch_loss(),
        .samples_per_second = epoch
                                  ? epoch->samples_per_second
                                  : static_cast<double>(settings.learner.batch_size) / step_seconds,
        .seconds_left_in_epoch = static_cast<double>(steps - done) * step_seconds,
        .finished = epoch,
    });
  }

  void write_log(const EpochReport& epoch) {
    if (description_.options.log.empty() || !leads()) return;
    log_ << fmt::format(
        R"({{"member": {}, "epoch": {}, "step": {}, "seconds": {}, "samples_per_second": {}, "train_loss": {})",
        members_.size() + 1, epoch.epoch, epoch.step, epoch.seconds, epoch.samples_per_second,
        epoch.train_loss);
    for (const auto& [name, value] : epoch.validation.value_or(Metrics()).named()) {
      log_ << fmt::format(R"(, "validation_{}": {})", name, value);
    }
    if (!(log_ << "}\n" << std::flush)) fail_system("write", shown(description_.options.log));
  }

  void save_checkpoint(const Trainer& trainer) {
    last_checkpoint_ = now_seconds();
    if (checkpoint_path_.empty()) return;
    trainer.check_finite();
    SafetensorsWriter writer =
        model_writer(FileKind::checkpoint, device_, description_, held_, members_);
    if (!fingerprint_) fingerprint_ = fingerprint_of(data_);
    add_trainer(writer, device_, trainer, *fingerprint_);
    save(writer, checkpoint_path_);
    saved_checkpoint_ = true;
  }

  [[noreturn]] void stop(const Trainer& trainer) {
    save_checkpoint(trainer);
    const std::string remedy =
        saved_checkpoint_ ? fmt::format("; continue with --resume {}", checkpoint_path_) : "";
    fail(ErrorCode::cancelled, "training was stopped after step {}{}", trainer.position().step,
         remedy);
  }

  const TrainingData& data_;
  const TrainHooks& hooks_;
  Device& device_;
  Team* team_;
  FirstWeights first_weights_;
  ModelDescription description_;
  Network network_;
  Network held_;  ///< The part of it whose weights this process holds.
  std::string checkpoint_path_;
  std::vector<Weights> members_;
  std::ofstream log_;
  std::optional<u64> fingerprint_;
  double last_checkpoint_ = now_seconds();
  bool saved_checkpoint_ = false;
  bool checkpoint_is_spent_ = false;
};

TrainingData read_and_tell(const Source& source, const LoadOptions& load, const TrainHooks& hooks,
                           Threads& threads) {
  const double start = now_seconds();
  WatchedThreads watched(threads, hooks);
  TrainingData data = load_training_data(source, load, watched);
  if (!hooks.note) return data;
  for (const std::string& line : data.notes) hooks.note(line);
  hooks.note(fmt::format("data: {} for training and {} for validation, read in {:.2f} s",
                         counted(data.train.rows, "row"), data.validation.rows,
                         now_seconds() - start));
  for (const std::string& line : data.schema.describe()) hooks.note("  " + line);
  return data;
}

TrainingData cross_and_tell(const TrainingData& data, TrainOptions& options,
                            const TrainHooks& hooks, Threads& threads) {
  const auto asked = options.columns.cross;
  TrainingData crossed = with_found_crosses(data, options, threads);
  if (hooks.note && options.columns.cross != asked)
    hooks.note(fmt::format("crosses found: {}{}", fmt::join(options.columns.cross, ", "),
                           binned_inputs(crossed.schema.state(), crossed.schema.state().fields)));
  return crossed;
}

}  // namespace

Model train(const TrainingData& data, const TrainOptions& options, const TrainHooks& hooks,
            std::shared_ptr<Device> device) {
  check_options(options);
  TrainOptions crossing = options;
  const TrainingData crossed = cross_and_tell(data, crossing, hooks, device->threads());
  Run run(crossed, std::move(crossing), hooks, *device);
  return run.complete(std::move(device));
}

Model train(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
            std::shared_ptr<Device> device, const std::optional<Source>& validation) {
  check_options(options);
  check_outputs(source, validation, options);
  const bool chooses = !device;
  if (chooses) device = open_device(options.backend, device_options(options));
  if (hooks.note) hooks.note("device: " + describe(*device));
  if (hooks.note && chooses)
    std::ranges::for_each(passed_over(options.backend, *device), hooks.note);
  LoadOptions load = load_options(options);
  if (validation) load.validation = validation;
  const TrainingData data = read_and_tell(source, load, hooks, device->threads());
  return train(data, options, hooks, std::move(device));
}

void train_in_team(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
                   Device& host, Team& team) {
  check_options(options);
  require(!options.out.empty(), "training on several ranks needs --out");
  require(std::ranges::count(source.paths, "-") == 0 && options.validation != "-",
          "each rank reads all of the data, so it cannot come from standard input");
  if (team.leads()) check_outputs(source, std::nullopt, options);
  const TrainingData data = read_and_tell(source, load_options(options), hooks, host.threads());
  TrainOptions crossing = options;
  const TrainingData crossed = cross_and_tell(data, crossing, hooks, host.threads());
  Run(crossed, std::move(crossing), hooks, host, &team).complete_in_team();
}

TrainOptions options_to_resume(const std::string& checkpoint) {
  TrainOptions options = ModelFile(checkpoint, FileKind::checkpoint).description().options;
  options.resume = checkpoint;
  // The limit is what stopped that run.
  if (options.ensemble == 1) options.max_steps = 0;
  return options;
}

}  // namespace weft
