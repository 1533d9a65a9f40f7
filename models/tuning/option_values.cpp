#include "weft/models/tuning/option_values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "weft/data/infer/target_roles.h"
#include "weft/models/architectures.h"
#include "weft/models/layers/stored_layers.h"
#include "weft/support/fail.h"

namespace weft {

u64 parse_whole(std::string_view flag, std::string_view text) {
  const std::optional<u64> value = parse_count(trimmed(text));
  if (!value)
    fail(ErrorCode::invalid_argument, "{} takes a whole number, not {}", flag, shown(text));
  return *value;
}

double parse_amount(std::string_view flag, std::string_view text) {
  text = trimmed(text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value) ||
      value < 0) {
    fail(ErrorCode::invalid_argument, "{} takes a number that is not negative, not {}", flag,
         shown(text));
  }
  return value;
}

bool parse_switch(std::string_view flag, std::string_view text) {
  return parse_choice(flag, text, {"false", "true"}) == 1;
}

std::size_t parse_choice(std::string_view flag, std::string_view text,
                         const std::vector<std::string>& choices) {
  std::string word = lowered(trimmed(text));
  std::ranges::replace(word, '_', '-');
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    fail(ErrorCode::invalid_argument, "{} takes one of {}; not {}", flag, listed(choices),
         shown(text));
  }
  return found - choices.begin();
}

std::vector<std::string> ranking_model_names() { return {"two-tower", "attention", "lstm"}; }

std::string model_name(const TrainOptions& options) {
  require(options.model != kCustomModel,
          "a network that was built in C++ is served here, but only its own program can train it");
  const bool ranks = options.columns.task == Task::ranking;
  const std::vector<std::string> names = ranks ? ranking_model_names() : architecture_names();
  // With --from, the task may not be known yet.
  if (std::ranges::count(ranking_model_names(), options.model) > 0) return options.model;
  // Released ranking models have the default of the other tasks in their configs.
  if (ranks && options.model == architecture_names()[0]) return names[0];
  return names[options.model.empty() ? 0 : parse_choice("--model", options.model, names)];
}

std::optional<double> validation_fraction(const TrainOptions& options) {
  const std::string& text = options.validation;
  if (text.empty()) return 0.1;
  double number = 0;
  const char* const end = text.data() + text.size();
  const bool is_number =
      std::from_chars(text.data(), end, number).ptr == end && std::isfinite(number);
  // A file may be named like a date: 2024-01-31, or 20240131.
  std::error_code unreadable;
  if (!is_number || (number >= 1 && std::filesystem::exists(text, unreadable))) return {};
  const double fraction = parse_amount("--validation", text);
  require(fraction < 1, "--validation takes a file or a fraction below 1, not {}", text);
  return fraction;
}

const std::vector<std::string>& names_of(Task) {
  static const std::vector<std::string> names(std::begin(kTaskNames), std::end(kTaskNames));
  return names;
}

ElementType parse_quantized(std::string_view flag, std::string_view text) {
  return parse_choice(flag, text, {"int8", "fp16"}) == 0 ? ElementType::int8 : ElementType::fp16;
}

u32 embedding_size_in(const std::string& entry) {
  constexpr u64 kMost = u64{1} << 20;
  const u64 size = parse_whole("--embedding-size", split_assignment(entry).value);
  require(size >= 1 && size <= kMost, "--embedding-size must be from 1 to {}, not {}", kMost, size);
  return static_cast<u32>(size);
}

Assignment split_assignment(std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos) return {"", std::string(trimmed(entry))};
  return {std::string(trimmed(entry.substr(0, equals))),
          std::string(trimmed(entry.substr(equals + 1)))};
}

}  // namespace weft
