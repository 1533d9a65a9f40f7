// From a user's options and files to a plan, which a Run carries out.
#include "weft/models/train.h"

#include <fmt/format.h>

#include <thread>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/row_subsets.h"
#include "weft/models/training/resume.h"
#include "weft/models/training/run.h"
#include "weft/models/tuning/column_checks.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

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

OutputClaims claim_outputs(const Source& source, const std::optional<Source>& validation,
                           const TrainOptions& options) {
  return files_of_run(source, options).reads(validation.value_or(Source()).paths).claim();
}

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
  Request(const TrainOptions& given, bool has_validation_rows)
      : options(with_defaults_to_resume(given)) {
    if (!given.from.empty()) options = earlier.emplace(given.from).options_under(options);
    TrainOptions run = options;
    if (has_validation_rows) run.validation.clear();
    refuse_unused(given, run);
  }

  TrainOptions options;
  std::optional<EarlierModel> earlier;
};

/// Settles whether to refit, too.
TrainingData read_and_tell(const Source& source, const std::optional<Source>& validation,
                           Request& request, const TrainHooks& hooks, Threads& threads) {
  TrainOptions& options = request.options;
  const double start = now_seconds();
  LoadOptions load = load_options_to_resume(options);
  if (validation) load.validation = validation;
  load.schema_from_all_below = validation && !options.refit ? 0 : refits_below(options);
  if (request.earlier) {
    load.schema = request.earlier->description().schema;
    load.growth = request.earlier->growth_under(options);
  }
  WatchedThreads watched(threads, hooks);
  TrainingData data = load_training_data(source, load, watched);
  if (!options.refit)
    options.refit = data.train.rows + data.validation.rows < load.schema_from_all_below;
  if (!hooks.note) return data;
  for (const std::string& line : data.notes) hooks.note(line);
  hooks.note(fmt::format("data: {} for training and {} for validation, read in {:.2f} s",
                         counted(data.train.rows, "row"), data.validation.rows,
                         now_seconds() - start));
  for (const std::string& line : data.schema.describe()) hooks.note("  " + line);
  if (data.validation.rows > 0) hooks.note(validation_note(load, data));
  for (const std::string& line : give_away_warnings(data, threads)) hooks.note(line);
  return data;
}

TrainingData find_and_tell(const TrainingData& data, TrainOptions& options, const TrainHooks& hooks,
                           Threads& threads) {
  const TrainOptions asked = options;
  TrainingData crossed = with_found_inputs(data, options, threads);
  if (!hooks.note) return crossed;
  if (options.columns.cross != asked.columns.cross)
    hooks.note(fmt::format("crosses found: {}{}", fmt::join(options.columns.cross, ", "),
                           binned_inputs(crossed.schema.state(), crossed.schema.state().fields)));
  const auto tell = [&](const char* what, const auto& given, const auto& found) {
    if (!given && found && !found->empty())
      hooks.note(fmt::format("{}: {}", what, fmt::join(*found, ", ")));
  };
  tell("counts and mean targets are inputs for", asked.statistics, options.statistics);
  tell("no use on later rows, and so left out for dates outside the training range",
       asked.in_range_only, options.in_range_only);
  return crossed;
}

void require_same_run(ProcessGroup& group, const TrainPlan& plan, const TrainingData& data) {
  TrainOptions shared = plan.description.options;
  shared.precision = Precision::fp32;
  group.require_same("options",
                     fmt::format("{} {} {} {}", shared.to_json(), plan.files.checkpoint_every,
                                 plan.files.checkpoint_each_epoch, plan.files.checkpoint.empty()));
  const auto [rows, meaning, initial_weights] =
      fingerprint_of(data, hash_files(initial_weight_files(plan.description.options)));
  group.require_same("data: each must read the same files",
                     fmt::format("{} {} {}", rows, meaning, initial_weights.value()));
}

struct TrainedMembers {
  ModelDescription description;
  std::vector<Weights> weights;
};

TrainedMembers plan_and_run(const TrainingData& uncrossed, const Request& request,
                            const TrainHooks& hooks, Device& device, ProcessGroup* group) {
  const TrainOptions& given = request.options;
  const EarlierModel* const earlier = request.earlier ? &*request.earlier : nullptr;
  TrainOptions options = given;
  // The model records the precision that trained it.
  if (group == nullptr) options.precision = device.options().precision;
  const TrainingData crossed = find_and_tell(uncrossed, options, hooks, device.threads());
  const TrainingData data = with_learnt_inputs(crossed, options, device.threads());
  const FirstWeights first_weights(data, options, earlier, hooks.note);
  std::optional<Checkpoint> resumed;
  if (!options.resume.empty()) resumed.emplace(open_checkpoint(options.resume));
  const TrainPlan plan =
      plan_training(options, data, earlier != nullptr ? &earlier->description() : nullptr);
  if (hooks.note && options.model.empty() && plan.description.options.model != model_name({})) {
    hooks.note(fmt::format("the model is {}; --model {} adds a weight for each id and output",
                           plan.description.options.model, model_name({})));
  }
  const TrainingData final_data =
      plan.refits ? with_learnt_inputs(with_all_rows_training(crossed), options, device.threads())
                  : data;
  Run run(plan, data, final_data, first_weights, hooks, device, group);
  if (group != nullptr) require_same_run(*group, plan, data);
  if (resumed) check_resumable(*resumed, given, plan.description.options, data);
  run.complete(resumed ? &*resumed : nullptr);
  return {run.description(), run.members()};
}

Model train_alone(const TrainingData& data, const Request& request, const TrainHooks& hooks,
                  std::shared_ptr<Device> device) {
  TrainedMembers trained = plan_and_run(data, request, hooks, *device, nullptr);
  return {std::move(device), std::move(trained.description), std::move(trained.weights)};
}

}  // namespace

Model train(const TrainingData& data, const TrainOptions& options, const TrainHooks& hooks,
            std::shared_ptr<Device> device) {
  check_options(options);
  require(options.from.empty(), "`from` needs the raw rows, whose new ids get rows of their own");
  const OutputClaims claims = claim_outputs({}, std::nullopt, options);
  const TrainHooks told = with_harmless_notes(hooks);
  return train_alone(data, Request(options, data.validation.rows > 0), told,
                     device_for(options, told, std::move(device)));
}

Model train(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
            std::shared_ptr<Device> device, const std::optional<Source>& validation) {
  check_options(options);
  const OutputClaims claims = claim_outputs(source, validation, options);
  const TrainHooks told = with_harmless_notes(hooks);
  Request request(options, validation.has_value());
  device = device_for(options, told, std::move(device));
  const TrainingData data = read_and_tell(source, validation, request, told, device->threads());
  return train_alone(data, request, told, std::move(device));
}

void train_in_group(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
                    ProcessGroup& group) {
  Device& host = group.host();
  check_options(options);
  require(!options.out.empty(), "training on several ranks needs --out");
  require(std::ranges::count(source.paths, "-") == 0 && options.validation != "-",
          "each rank reads all of the data, so it cannot come from standard input");
  const OutputClaims claims =
      group.leads() ? claim_outputs(source, std::nullopt, options) : OutputClaims();
  Request request(options, false);
  const TrainingData data = read_and_tell(source, std::nullopt, request, hooks, host.threads());
  plan_and_run(data, request, hooks, host, &group);
}

}  // namespace weft
