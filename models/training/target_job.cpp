// From a user's options and files to a job of rows with targets.
#include "weft/models/training/target_job.h"

#include <fmt/format.h>

#include <vector>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/row_subsets.h"
#include "weft/models/store/background.h"
#include "weft/models/training/first_weights.h"
#include "weft/models/training/resume.h"
#include "weft/models/training/row_set.h"
#include "weft/models/tuning/column_checks.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Where the rows that score each epoch come from.
std::string validation_note(const LoadOptions& load, const TrainingData& data) {
  const std::string& column = load.columns.split_by;
  if (load.validation) return "validation: on the rows given for it";
  if (data.places_are_times) return "validation: on the latest rows by " + shown(column);
  if (!column.empty()) return "validation: on whole groups of " + shown(column);
  const auto& columns = data.schema.state().columns;
  const auto date = std::ranges::find(columns, CellType::date, &SchemaColumn::type);
  if (date == columns.end()) return "validation: on random rows";
  return fmt::format(
      "validation: on random rows, so its scores hold for dates in the training range; "
      "--split-by {} scores later ones",
      date->name);
}

/// The options, with what a checkpoint or an earlier model brings to them.
struct Request {
  Request(const TrainOptions& given, bool has_validation_rows) : options(given) {
    if (!given.resume.empty())
      options = with_defaults_to_resume(resumed.emplace(given.resume, /*ranks=*/false), given);
    if (!given.from.empty()) options = earlier.emplace(given).options_under(options);
    TrainOptions run = options;
    if (has_validation_rows) run.validation.clear();
    refuse_unused(given, run);
  }

  TrainOptions options;
  std::optional<Checkpoint> resumed;
  std::optional<EarlierModel> earlier;
};

/// Settles whether to refit, too.
TrainingData read_and_tell(const Source& source, const std::optional<Source>& validation,
                           Request& request, Run& run) {
  TrainOptions& options = request.options;
  const double start = now_seconds();
  LoadOptions load =
      request.resumed ? load_options_to_resume(*request.resumed, options) : load_options(options);
  if (validation) load.validation = validation;
  load.schema_from_all_below = validation && !options.refit ? 0 : refits_below(options);
  if (request.earlier) {
    load.schema = request.earlier->description().schema;
    load.growth = request.earlier->growth_under(options);
  }
  TrainingData data = load_training_data(source, load, run.threads());
  if (!options.refit)
    options.refit = data.train.rows + data.validation.rows < load.schema_from_all_below;
  if (!run.note_hook()) return data;
  for (const std::string& line : data.notes) run.note(line);
  run.note(fmt::format("data: {} for training and {} for validation, read in {:.2f} s",
                       counted(data.train.rows, "row"), data.validation.rows,
                       now_seconds() - start));
  for (const std::string& line : data.schema.describe()) run.note("  " + line);
  if (data.validation.rows > 0) run.note(validation_note(load, data));
  for (const std::string& line : give_away_warnings(data, run.device()->threads())) run.note(line);
  return data;
}

TrainingData find_and_tell(const TrainingData& data, TrainOptions& options, const Run& run) {
  const TrainOptions asked = options;
  TrainingData crossed = with_found_inputs(data, options, run.device()->threads());
  if (!run.note_hook()) return crossed;
  if (options.columns.cross != asked.columns.cross)
    run.note(fmt::format("crosses found: {}{}", fmt::join(options.columns.cross, ", "),
                         binned_inputs(crossed.schema.state(), crossed.schema.state().fields)));
  const auto tell = [&](const char* what, const auto& given, const auto& found) {
    if (!given && found && !found->empty())
      run.note(fmt::format("{}: {}", what, fmt::join(*found, ", ")));
  };
  tell("target and count encoding for", asked.statistics, options.statistics);
  tell("no use on later rows, and so left out or blurred for dates outside the training range",
       asked.in_range_only, options.in_range_only);
  return crossed;
}

class TargetJob final : public Job {
 public:
  /// `splits` has the rows of each fold, and last those that the model is of: all, if it refits.
  TargetJob(const TrainPlan& plan, std::vector<TrainingData> splits,
            const FirstWeights& first_weights, const EarlierModel* earlier, Threads& threads)
      : Job(plan),
        splits_(std::move(splits)),
        first_weights_(first_weights),
        earlier_rows_(earlier != nullptr ? earlier->description().train_rows : 0) {
    for (const TrainingData& split : splits_) {
      train_.push_back(earlier != nullptr
                           ? earlier->rows_to_train_on(split, plan.architecture, threads)
                           : split.train);
    }
    background_ = draw_background(final_data_.schema, train_.back());
  }

  ModelDescription description(const TrainedMembers& members) const {
    return {final_data_.schema,  plan().options,
            plan().architecture, earlier_rows_ + final_data_.train.rows,
            members.summaries,   background_};
  }

  std::shared_ptr<const TrainingSet> samples(bool refitting) const override {
    return fold(refitting ? splits_.size() - 1 : 0);
  }
  std::shared_ptr<const TrainingSet> fold(u64 number) const override {
    const TrainerSettings& settings = plan().trainer;
    return make_row_set(plan().network, train_[number], splits_[number].validation,
                        settings.learner, settings.target_scale);
  }
  Fingerprint fingerprint(u64 initial_weights) const override {
    return fingerprint_of(data_, initial_weights);
  }

  Weights first_weights(Device& device, const Network& held, u64 seed, u64 member) const override {
    return first_weights_.make(device, held, seed, member);
  }
  void prime(Device& device, const Network& held, const Trainer& trainer) const override {
    first_weights_.prime(device, held, plan().options, trainer);
  }

  u64 file_bytes(FileKind kind) const override {
    return stored_bytes(data_.schema) + 2 * plan().options.to_json().size() +
           (kind == FileKind::model ? stored_bytes(plan().network, plan().members) : 0);
  }
  SafetensorsWriter writer(FileKind kind, Device& device, const Network& held,
                           const TrainedMembers& members) const override {
    return model_writer(kind, device, description(members), held, members.weights);
  }

 private:
  std::vector<TrainingData> splits_;
  const TrainingData& data_ = splits_.front();
  const TrainingData& final_data_ = splits_.back();
  const FirstWeights& first_weights_;
  u64 earlier_rows_;
  std::vector<Dataset> train_;  ///< For each split, with any rows that a warm start adds.
  Dataset background_;
};

std::optional<Model> plan_and_run(Run& run, const TrainingData& uncrossed, const Request& request) {
  const EarlierModel* const earlier = request.earlier ? &*request.earlier : nullptr;
  Threads& threads = run.device()->threads();
  TrainOptions options = request.options;
  // The model records the precision that trained it.
  if (run.group() == nullptr) options.precision = run.device()->options().precision;
  const TrainingData crossed = find_and_tell(uncrossed, options, run);
  const TrainingData data = with_learnt_inputs(crossed, options, threads);
  const FirstWeights first_weights(data, options, earlier, run.note_hook());
  const TrainPlan plan =
      plan_training(options, data, earlier != nullptr ? &earlier->description() : nullptr);
  if (options.model.empty() && plan.options.model != model_name({})) {
    run.note(fmt::format("the model is {}; --model {} adds a weight for each id and output",
                         plan.options.model, model_name({})));
  }
  std::vector<TrainingData> splits{data};
  for (u64 fold = 1; fold < plan.folds; ++fold)
    splits.push_back(
        with_inputs_like(data.schema, with_other_rows_held_out(crossed, fold), threads));
  if (plan.refits) {
    const TrainingData all = with_all_rows_training(crossed);
    splits.push_back(plan.drops_first() ? with_learnt_inputs(all, options, threads)
                                        : with_inputs_like(data.schema, all, threads));
  }
  TargetJob job(plan, std::move(splits), first_weights, earlier, threads);
  if (request.resumed) {
    check_resumable(*request.resumed, request.options, plan.options, run.fingerprint(job));
    check_limits(*request.resumed, job);
  }
  run.note(fmt::format("model: {} with {} weights; {}, batch size {}", plan.architecture.name,
                       plan.network.weight_count(),
                       name_of(plan.trainer.learner.optimizer.dense.rule.kind),
                       plan.trainer.learner.batch_size));

  const TrainedMembers members = run.fit(job, request.resumed ? &*request.resumed : nullptr);
  if (run.group() != nullptr) return std::nullopt;
  return Model(run.device(), job.description(members), members.weights);
}

}  // namespace

std::optional<Model> train_on_targets(Run& run, const Source& source, const TrainOptions& options,
                                      const std::optional<Source>& validation) {
  Request request(options, validation.has_value());
  return plan_and_run(run, read_and_tell(source, validation, request, run), request);
}

Model train(const TrainingData& data, const TrainOptions& options, const TrainHooks& hooks,
            std::shared_ptr<Device> device) {
  check_options(options);
  require(options.from.empty(), "`from` needs the raw rows, whose new ids get rows of their own");
  Run run(options, files_of_run({}, options), hooks, std::move(device));
  return plan_and_run(run, data, Request(options, data.validation.rows > 0)).value();
}

Model train(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
            std::shared_ptr<Device> device, const std::optional<Source>& validation) {
  check_options(options);
  Run run(options, files_of_run(source, options).reads(validation.value_or(Source()).paths), hooks,
          std::move(device));
  return train_on_targets(run, source, options, validation).value();
}

}  // namespace weft
