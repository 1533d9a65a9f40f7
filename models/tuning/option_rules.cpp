#include "weft/models/tuning/option_rules.h"

#include <algorithm>
#include <cmath>

#include "weft/data/infer/target_roles.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/stored_config.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

using OptionValue = nlohmann::ordered_json;

bool is_given(const Option& option, const TrainOptions& options) {
  return !stored_value(option).is_null() ||
         std::ranges::count(options.given_empty, option.name) > 0;
}

/// Such a value asks for nothing, so it needs nothing.
bool is_off(const OptionValue& value) {
  return value.empty() || value == 0 || value == false || value == OptionValue{"none"};
}

/// A list with an entry for each column may say what holds of only some.
bool agrees_with(const Option& option, const OptionValue& stored) {
  const OptionValue given = stored_value(option);
  if (given == stored || is_off(given)) return given == stored || is_off(stored);
  const bool is_by_column =
      option.value.starts_with("A,B") || option.value.find("COL=") != std::string_view::npos;
  return is_by_column && given.is_array() && stored.is_array() &&
         std::ranges::all_of(given, [&](const OptionValue& entry) {
           return entry.is_string() && std::count(stored.begin(), stored.end(), entry) > 0;
         });
}

void copy_option(const Option& from, const Option& to) {
  std::visit([&]<class T>(T* member) { *member = *std::get<T*>(from.member); }, to.member);
}

void check_range(const Option& option) {
  const auto [least, most] = option.range;
  for (const OptionValue& value : stored_value(option)) {
    if (!value.is_number() || (value >= least && value <= most)) continue;
    require(!std::isinf(most), "--{} must be at least {}, not {}", option.name, least,
            value.dump());
    fail(ErrorCode::invalid_argument, "--{} must be from {} to {}, not {}", option.name, least,
         most, value.dump());
  }
}

}  // namespace

void check_options(const TrainOptions& options) {
  TrainOptions copy = options;
  std::ranges::for_each(options_of(copy), check_range);
  model_name(options);
  validation_fraction(options);
  check_losses(options.columns.loss);
  for (const std::string& entry : options.embedding_size) embedding_size_in(entry);
  require(options.table_precision != ElementType::int8,
          "--table-precision takes fp32 or fp16; `weft quantize` makes int8 of a trained model");
  for (const std::string& entry : options.init_embeddings) {
    require(!split_assignment(entry).name.empty(), "--init-embeddings takes COLUMN=FILE, not {}",
            shown(entry));
  }
}

void refuse_unused(const TrainOptions& given, const TrainOptions& run) {
  TrainOptions asked = given;
  const auto is_stored = [&](std::string_view name) {
    return is_stored_config(given) &&
           (!run.resume.empty() || std::ranges::count(given.overrides, name) == 0);
  };
  const bool ranks = run.columns.task == Task::ranking;
  // The configs of released ranking models list these two.
  if (is_stored("model") && asked.model == model_name({})) asked.model.clear();
  if (is_stored("cross-layers") && asked.cross_layers == TrainOptions().cross_layers)
    asked.cross_layers.reset();
  if (const std::vector<std::string> names = ranking_model_names(); !asked.model.empty()) {
    require(ranks || std::ranges::count(names, asked.model) == 0, "--model {} needs --task ranking",
            asked.model);
    if (ranks) parse_choice("--model", asked.model, names);
  }
  for (const Option& option : options_of(asked)) {
    const OptionValue value = stored_value(option);
    if (value.is_null()) continue;
    require(ranks || option.tasks != Tasks::ranking, "--{} needs --task ranking", option.name);
    require(!ranks || option.tasks != Tasks::targets, "--{} does not apply to --task ranking",
            option.name);
    // A checkpoint resumes under the command that began it, which a release may have let pass.
    if (option.need.holds == nullptr || is_off(value) || is_stored(option.name) ||
        !run.resume.empty())
      continue;
    require(option.need.holds(run), "--{} needs {}", option.name, option.need.text);
  }
}

TrainOptions with_fixed_defaults(TrainOptions options) {
  for (const Option& option : options_of(options)) {
    std::visit(
        []<class T>(T* member) {
          if constexpr (std::is_convertible_v<T, typename T::value_type>) *member = member->value();
        },
        option.member);
  }
  options.overrides.clear();
  if (options.validation.empty()) options.validation = "0.1";
  // Released configs leave this default out, and their journals hash that text.
  if (options.table_precision == ElementType::fp32) options.table_precision.reset();
  return options;
}

bool is_stored_config(const TrainOptions& options) {
  return options.cross_layers.has_value() && options.max_steps.has_value() &&
         options.l1.has_value() && options.clip.has_value() && options.warmup.has_value();
}

TrainOptions options_from(TrainOptions stored, const TrainOptions& given) {
  // A rate suits only the optimiser that it was chosen for.
  const bool has_new_optimizer = given.optimizer && given.optimizer != stored.optimizer;
  if (given.table_optimizer ? given.table_optimizer != stored.table_optimizer : has_new_optimizer)
    stored.table_lr = stored.table_epsilon = stored.id_dropout = std::nullopt;
  if (has_new_optimizer) {
    stored.table_optimizer.reset();
    stored.weight_decay.reset();
  }
  TrainOptions options = given;
  if (!options.model.empty()) options.model = model_name(options);
  const std::vector<Option> before = options_of(stored);
  const std::vector<Option> now = options_of(options);
  for (std::size_t index = 0; index < now.size(); ++index) {
    const Option& option = now[index];
    const bool is_asked = is_given(option, options);
    const OptionValue has = stored_value(before[index]);
    require(option.from != From::refused || is_off(stored_value(option)) || !given.resume.empty(),
            "--{} does not apply with --from, whose model is trained already", option.name);
    require(option.from != From::fixed || !is_asked || !given.resume.empty() ||
                agrees_with(option, has),
            "--from takes the columns and the network from its model, which has {}; leave out --{}",
            flag_text(option.name, has), option.name);
    if (option.from == From::fixed || (option.from == From::kept && !is_asked))
      copy_option(before[index], option);
  }
  options.init_embeddings.clear();
  return options;
}

TrainOptions options_resuming(TrainOptions stored, TrainOptions given) {
  const std::vector<Option> before = options_of(stored);
  const std::vector<Option> now = options_of(given);
  for (std::size_t index = 0; index < now.size(); ++index) {
    const Option& option = now[index];
    // The rows are read as the command says, and their fingerprint judges that.
    if (!is_one_of(option.group, "Model Training Ranking") ||
        is_one_of(option.name, "validation users items max-steps precision"))
      continue;
    // The defaults add to a given list of sizes.
    if (!is_given(option, given) ||
        (option.name == "embedding-size" && agrees_with(option, stored_value(before[index]))))
      copy_option(before[index], option);
  }
  return given;
}

}  // namespace weft
