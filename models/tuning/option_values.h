#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/models/options.h"
#include "weft/support/text.h"

// Option values from text. A bad one throws invalid_argument naming `flag`, such as "--lr".
namespace weft {

u64 parse_whole(std::string_view flag, std::string_view text);
/// Finite and not negative.
double parse_amount(std::string_view flag, std::string_view text);
bool parse_switch(std::string_view flag, std::string_view text);
/// The index of `text` among `choices`, in any letter case.
std::size_t parse_choice(std::string_view flag, std::string_view text,
                         const std::vector<std::string>& choices);

std::vector<std::string> ranking_model_names();
/// --model as the table of architectures, or that list, spells it; the usual one if it is not
/// given.
std::string model_name(const TrainOptions& options);
/// The share of the rows that --validation holds out. Empty if it names a file.
std::optional<double> validation_fraction(const TrainOptions& options);

constexpr const char* spelt_out(OptimizerKind) {
  return "sgd adagrad rowwise-adagrad adam adamw ftrl";
}
constexpr const char* spelt_out(Schedule) { return "constant linear cosine"; }
constexpr const char* spelt_out(Preset) { return "fast standard best"; }
constexpr const char* spelt_out(Precision) { return "fp32 tf32 fp16 bf16"; }
constexpr const char* spelt_out(ElementType) { return "fp32 fp16 int8"; }

/// An enumeration's names, in the order of its values.
const std::vector<std::string>& names_of(Task);
template <class Enum>
const std::vector<std::string>& names_of(Enum) requires std::is_enum_v<Enum> {
  static const std::vector<std::string> names = split_text(spelt_out(Enum{}), " ");
  return names;
}

template <class Enum>
Enum parse_enum(std::string_view flag, std::string_view text) {
  return static_cast<Enum>(parse_choice(flag, text, names_of(Enum{})));
}

template <class Enum>
const std::string& name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

/// One of the types that Model::quantized takes.
ElementType parse_quantized(std::string_view flag, std::string_view text);

/// The size in an entry of --embedding-size.
u32 embedding_size_in(const std::string& entry);

/// NAME=VALUE, or a bare VALUE with an empty name.
struct Assignment {
  std::string name;
  std::string value;
};
Assignment split_assignment(std::string_view entry);

}  // namespace weft
