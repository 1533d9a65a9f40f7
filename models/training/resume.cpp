#include "weft/models/training/resume.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/data/schema_state.h"
#include "weft/models/train.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_table.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/tuning/stored_config.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using NamedOptions = nlohmann::ordered_json;

/// Those that shape the data, which the fingerprint judges better than their spelling.
bool shapes_data(const OptionInfo& option) {
  return option.group == "Files" || option.group == "Columns" ||
         is_one_of(option.name, "validation users items");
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
                         const TrainingSet& set) {
  const TrainOptions& before = checkpoint.options();
  const u64 step = checkpoint.position().step;
  u64 most_steps = step;
  for (const MemberSummary& member : checkpoint.members())
    most_steps = std::max(most_steps, member.steps);
  if (now.max_steps > 0 && most_steps > now.max_steps)
    return fmt::format("it has taken {} steps, which is past --max-steps {}", most_steps,
                       now.max_steps.value());
  // Once a network has finished, the limits below cannot change.
  if (!checkpoint.members().empty()) return "";
  const u64 epoch = ceil_div(step, ceil_div(set.samples(), now.batch_size.value()));
  if (epoch > now.epochs.value())
    return fmt::format("it is in epoch {}, which is past --epochs {}", epoch, now.epochs.value());
  if (now.epochs != before.epochs && now.schedule != Schedule::constant) {
    return fmt::format("its learning rate has fallen towards --epochs {}, so that cannot change",
                       before.epochs.value_or(0));
  }
  const u64 patience = now.patience.value_or(0);
  const bool is_less = patience > 0 && (before.patience == 0 || patience < before.patience);
  if (is_less && set.validates() && epoch > patience + 1)
    return fmt::format("it is in epoch {}, and --patience {} might have ended it sooner", epoch,
                       patience);
  return "";
}

TrainOptions stored_options(const Checkpoint& checkpoint) {
  if (checkpoint.schema()) return with_defaults_before_presets(checkpoint.options());
  TrainOptions options = checkpoint.options();
  if (!options.model.empty()) options.model = model_name(options);
  return options;
}

void refuse_to_resume(const Checkpoint& checkpoint, const std::string& reason,
                      ErrorCode code = ErrorCode::invalid_argument) {
  if (!reason.empty()) fail(code, "cannot resume from {}: {}", checkpoint.reader().name(), reason);
}

}  // namespace

TrainOptions with_defaults_to_resume(const Checkpoint& checkpoint, const TrainOptions& given) {
  return options_resuming(stored_options(checkpoint), given);
}

LoadOptions load_options_to_resume(const Checkpoint& checkpoint, const TrainOptions& given) {
  LoadOptions load = load_options(given);
  const Schema::State& stored = checkpoint.schema().value().state();
  load.rules = stored.rules;
  if (stored.version >= 3 || !given.from.empty()) return load;
  const NamedOptions asked = stored_config(given);
  const auto reshapes = [&](const OptionInfo& option) {
    return option.group == "Columns" && asked.contains(option.name);
  };
  if (!changed_options(stored_config(checkpoint.options()), asked, reshapes).empty()) return load;
  // The crosses come last. Those that were searched for will be found again.
  Schema::State state = stored;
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
                     const TrainOptions& complete, const Fingerprint& found) {
  const NamedOptions before = stored_config(stored_options(checkpoint));
  const NamedOptions asked = stored_config(given);
  const NamedOptions now = stored_config(complete);
  // An ensemble's finished members cannot be trained further, only again.
  const char* const may_change =
      checkpoint.members().empty() ? "precision epochs patience max-steps" : "precision max-steps";
  const auto binds = [&](const OptionInfo& option) {
    return !shapes_data(option) && !is_one_of(option.name, may_change);
  };

  // Defaults follow from other options and from the rows, so those causes are looked for first.
  refuse_to_resume(checkpoint, changed_options(before, now, [&](const OptionInfo& option) {
                     return binds(option) && asked.contains(option.name);
                   }));
  const Fingerprint& stored = checkpoint.fingerprint();
  if (stored.initial_weights && stored.initial_weights != found.initial_weights) {
    refuse_to_resume(
        checkpoint,
        "the --from model or the --init-embeddings files are not those it was made with",
        ErrorCode::bad_input);
  }
  // Ranking's checkpoints of version 3 have no meaning.
  if (stored.rows != found.rows || (stored.meaning != 0 && stored.meaning != found.meaning)) {
    const std::string changed = changed_options(before, now, [&](const OptionInfo& option) {
      return shapes_data(option) && asked.contains(option.name);
    });
    refuse_to_resume(
        checkpoint,
        "the rows, or the options that encode and split them, are not those it was made with" +
            (changed.empty() ? "" : "; " + changed),
        ErrorCode::bad_input);
  }
  refuse_to_resume(checkpoint, changed_options(before, now, binds));
}

void check_limits(const Checkpoint& checkpoint, const Job& job) {
  refuse_to_resume(checkpoint, passed_limit(checkpoint, job.plan().options, *job.samples(false)));
}

TrainOptions options_to_resume(const std::string& checkpoint) {
  const Checkpoint opened(checkpoint, std::nullopt);
  TrainOptions options = stored_options(opened);
  options.resume = checkpoint;
  if (opened.is_at_step_limit()) options.max_steps = 0;
  return options;
}

}  // namespace weft
