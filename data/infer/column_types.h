#pragma once

#include "weft/data/infer/evidence.h"

namespace weft {

/// What a column holds, going by its name and some of its cells.
struct TypeGuess {
  CellType type = CellType::number;
  bool with_number = false;  ///< Ids that may as well be amounts.
  std::string note;
};

TypeGuess guess_type(const std::string& name, const Sample& sample);
/// Ids, if what came of reading a column as numbers or dates says so.
std::optional<TypeGuess> guess_ids(const std::string& name, const Evidence& evidence,
                                   CellType read_as, bool other_convention);
/// The note of a guess that rests on the name alone.
constexpr const char* kNamedLikeIds =
    "read as categorical, since their names suggest ids (see --numeric): ";

std::string both_readings_note(const std::string& name, std::string_view reason);
bool holds_lists(const Sample& sample);

}  // namespace weft
