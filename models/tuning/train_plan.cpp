#include "weft/models/tuning/train_plan.h"

#include <utility>

#include "weft/data/encode/growth.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/settings.h"
#include "weft/support/atomic_file.h"
#include "weft/support/command_files.h"

namespace weft {
namespace {

OptimizerGroup optimizer_group(const std::optional<OptimizerKind>& kind,
                               const std::optional<double>& rate,
                               const std::optional<double>& decay, double l1) {
  return {.rule = {.kind = kind.value(),
                   .weight_decay = static_cast<float>(decay.value()),
                   .l1 = static_cast<float>(l1)},
          .learning_rate = static_cast<float>(rate.value())};
}

TrainerSettings trainer_settings(const TrainOptions& options, const Schema& schema) {
  LearnerSettings learner{.loss = loss_for(schema.task()),
                          .optimizer = {optimizer_group(options.optimizer, options.lr,
                                                        options.weight_decay, options.l1),
                                        optimizer_group(options.table_optimizer, options.table_lr,
                                                        options.table_weight_decay, options.l1),
                                        static_cast<float>(options.clip)},
                          .batch_size = options.batch_size.value(),
                          .id_dropout = static_cast<float>(options.id_dropout.value()),
                          .seed = options.seed};
  learner.optimizer.tables.rule.epsilon = static_cast<float>(options.table_epsilon.value());
  return {.learner = learner,
          .epochs = options.epochs.value(),
          .patience = options.patience.value(),
          .schedule = options.schedule,
          .warmup_steps = options.warmup,
          .average_epochs = options.average.value(),
          .target_scale = schema.target_scale(),
          .extra_patience = options.extra_patience.value(),
          .stop_metric = options.stop_metric};
}

/// New weights need the learning rate and the epochs of a first training.
TrainOptions with_first_defaults(TrainOptions options, const TrainingData& data) {
  const std::string from = std::exchange(options.from, "");
  options.columns.task.reset();
  if (std::ranges::count(data.schema.targets(), Task::binary, &Target::task) == 0)
    options.columns.positive.clear();
  options = with_defaults(options, data);
  options.from = from;
  return options;
}

std::string checkpoint_path(const TrainOptions& options) {
  if (!options.checkpoint.empty()) return options.checkpoint;
  if (!options.resume.empty()) return options.resume;
  return options.out.empty() || is_stream(options.out) || names_descriptor(options.out)
             ? ""
             : options.out + ".checkpoint";
}

}  // namespace

RunFiles run_files(const TrainOptions& options) {
  const std::string checkpoint = checkpoint_path(options);
  return {.model = options.out,
          .log = options.log,
          .resume = options.resume,
          .checkpoint = checkpoint,
          .checkpoint_every = options.checkpoint_every,
          .checkpoint_each_epoch = !options.checkpoint.empty(),
          .checkpoint_is_safeguard = !options.out.empty() &&
                                     is_same_place(checkpoint, options.out + ".checkpoint") &&
                                     options.checkpoint.empty() && options.checkpoint_every == 0};
}

TrainPlan plan_training(const TrainOptions& options, const TrainingData& data,
                        const ModelDescription* earlier) {
  const TrainOptions complete =
      earlier != nullptr && (outputs_for(data.schema) > outputs_for(earlier->schema) ||
                             !extended_columns(earlier->schema, data.schema).empty())
          ? with_first_defaults(options, data)
          : with_defaults(options, data);
  Architecture architecture = architecture_for(complete, data.schema);
  if (earlier != nullptr) {
    const Architecture asked = std::exchange(architecture, earlier->architecture);
    architecture.outputs = asked.outputs;
    architecture.dropout = asked.dropout;
    architecture.frozen_tables = asked.frozen_tables;
    architecture.table_precision = asked.table_precision;
  }
  const bool refits = complete.refit.value() && data.validation.rows > 0;
  return {.options = complete,
          .network = network_for(architecture, data.schema),
          .trainer = trainer_settings(complete, data.schema),
          .members = complete.ensemble.value(),
          .max_steps = complete.max_steps,
          .refits = refits,
          .folds = refits ? std::min(complete.validation_folds, complete.ensemble).value() : 0,
          .architecture = architecture};
}

}  // namespace weft
