#include "weft/models/training/resume.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "weft/data/schema_state.h"
#include "weft/models/store/stored_config.h"
#include "weft/models/train.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_table.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/tuning/train_plan.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using NamedOptions = nlohmann::ordered_json;

/// Those that shape the data, which the fingerprint judges better than their spelling.
bool shapes_data(const OptionInfo& option) {
  return option.group == "Files" || option.group == "Columns" || option.name == "validation";
}

std::string option_text(std::string_view name, const NamedOptions& config) {
  return flag_text(name, config.value(name, NamedOptions()));
}

/// Empty if none of the chosen options differs.
std::string changed_options(const NamedOptions& before, const NamedOptions& now,
                            FunctionRef<bool(const OptionInfo&)> chosen) {
  Words had;
  Words has;
  for (const OptionInfo& option : option_list()) {
    if (!chosen(option) || option_text(option.name, before) == option_text(option.name, now))
      continue;
    had.push_back(option_text(option.name, before));
    has.push_back(option_text(option.name, now));
  }
  if (had.empty()) return "";
  return fmt::format("it was made with {}, and this run has {}", fmt::join(had, " "),
                     fmt::join(has, " "));
}

/// Empty unless a run with the `now` limits would have gone another way before this checkpoint.
std::string passed_limit(const Checkpoint& checkpoint, const TrainOptions& now,
                         const TrainingData& data) {
  const TrainOptions& before = checkpoint.description().options;
  const u64 step = checkpoint.position().step;
  u64 most_steps = step;
  for (const MemberSummary& member : checkpoint.description().members)
    most_steps = std::max(most_steps, member.steps);
  if (now.max_steps > 0 && most_steps > now.max_steps)
    return fmt::format("it has taken {} steps, which is past --max-steps {}", most_steps,
                       now.max_steps.value());
  // Once a network has finished, the limits below cannot change.
  if (!checkpoint.description().members.empty()) return "";
  const u64 epoch = ceil_div(step, ceil_div(data.train.rows, now.batch_size.value()));
  if (epoch > now.epochs.value())
    return fmt::format("it is in epoch {}, which is past --epochs {}", epoch, now.epochs.value());
  if (now.epochs != before.epochs && now.schedule != Schedule::constant) {
    return fmt::format("its learning rate has fallen towards --epochs {}, so that cannot change",
                       before.epochs.value_or(0));
  }
  const u64 patience = now.patience.value();
  const bool is_less = patience > 0 && (before.patience == 0 || patience < before.patience);
  if (is_less && data.validation.rows > 0 && epoch > patience + 1)
    return fmt::format("it is in epoch {}, and --patience {} might have ended it sooner", epoch,
                       patience);
  return "";
}

}  // namespace

Checkpoint open_checkpoint(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) {
    fail(ErrorCode::io,
         "cannot resume: there is no checkpoint '{}'. The run has finished, or ended before it "
         "saved "
         "one; leave out --resume to start afresh",
         path);
  }
  return Checkpoint(path);
}

TrainOptions with_defaults_to_resume(const TrainOptions& given) {
  if (given.resume.empty()) return given;
  return options_resuming(
      with_defaults_before_presets(open_checkpoint(given.resume).description().options), given);
}

LoadOptions load_options_to_resume(const TrainOptions& given) {
  LoadOptions load = load_options(given);
  const std::string path = run_files(given).resume;
  if (path.empty()) return load;
  const ModelDescription stored = open_checkpoint(path).description();
  load.rules = stored.schema.state().rules;
  if (stored.schema.state().version >= 3 || !given.from.empty()) return load;
  const NamedOptions asked = stored_config(given);
  const auto reshapes = [&](const OptionInfo& option) {
    return option.group == "Columns" && asked.contains(option.name);
  };
  if (!changed_options(stored_config(stored.options), asked, reshapes).empty()) return load;
  // The crosses come last. Those that were searched for will be found again.
  Schema::State state = stored.schema.state();
  while (std::cmp_greater(
      std::ranges::count(state.tables, SchemaTable::Kind::cross, &SchemaTable::kind),
      given.columns.cross.size())) {
    state.fields.pop_back();
    state.tables.pop_back();
  }
  load.schema = make_schema(std::move(state));
  return load;
}

void check_resumable(const Checkpoint& checkpoint, const TrainOptions& given,
                     const TrainOptions& complete, const TrainingData& data) {
  const NamedOptions before =
      stored_config(with_defaults_before_presets(checkpoint.description().options));
  const NamedOptions asked = stored_config(given);
  const NamedOptions now = stored_config(complete);
  // An ensemble's finished members cannot be trained further, only again.
  const char* const may_change = checkpoint.description().members.empty()
                                     ? "precision epochs patience max-steps"
                                     : "precision max-steps";
  const auto binds = [&](const OptionInfo& option) {
    return !shapes_data(option) && !is_one_of(option.name, may_change);
  };
  const auto refuse = [&](ErrorCode code, const std::string& reason) {
    if (!reason.empty())
      fail(code, "cannot resume from {}: {}", checkpoint.reader().name(), reason);
  };

  // Defaults follow from other options and from the rows, so those causes are looked for first.
  refuse(ErrorCode::invalid_argument, changed_options(before, now, [&](const OptionInfo& option) {
           return binds(option) && asked.contains(option.name);
         }));
  const Fingerprint& stored = checkpoint.fingerprint();
  const Fingerprint found = fingerprint_of(data, hash_files(initial_weight_files(complete)));
  if (stored.initial_weights && stored.initial_weights != found.initial_weights) {
    refuse(ErrorCode::bad_input,
           "the --from model or the --init-embeddings files are not those it was made with");
  }
  if (stored.rows != found.rows || stored.meaning != found.meaning) {
    const std::string changed = changed_options(before, now, [&](const OptionInfo& option) {
      return shapes_data(option) && asked.contains(option.name);
    });
    refuse(ErrorCode::bad_input,
           "the rows, or the options that encode and split them, are not those it was made with" +
               (changed.empty() ? "" : "; " + changed));
  }
  refuse(ErrorCode::invalid_argument, changed_options(before, now, binds));
  refuse(ErrorCode::invalid_argument, passed_limit(checkpoint, complete, data));
}

TrainOptions options_to_resume(const std::string& checkpoint) {
  const Checkpoint opened = open_checkpoint(checkpoint);
  TrainOptions options = with_defaults_before_presets(opened.description().options);
  options.resume = checkpoint;
  if (opened.is_at_step_limit()) options.max_steps = 0;
  return options;
}

}  // namespace weft
