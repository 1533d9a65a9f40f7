#pragma once

#include "weft/data/infer/raw_table.h"

namespace weft {

/// What a column holds, going by its name and some of its cells.
struct TypeGuess {
  CellType type = CellType::number;
  bool with_number = false;  ///< Ids that may as well be amounts.
  std::string note;
  u32 dimensions = 0;  ///< Of vectors.
};

TypeGuess guess_type(const std::string& name, const Sample& sample, ReadingRules rules);
/// Ids, if what came of reading a column as numbers or dates says so.
std::optional<TypeGuess> guess_ids(const std::string& name, const Evidence& evidence,
                                   CellType read_as, bool other_convention);
/// The note of a guess that rests on the name alone.
constexpr const char* kNamedLikeIds =
    "read as categorical, since their names suggest ids (see --numeric): ";

std::string both_readings_note(const std::string& name, std::string_view reason);
bool holds_lists(const Sample& sample, ReadingRules rules);

/// Tells how a multi-label target's lists are written. A model's `labels` rule out other lengths.
void plan_label_lists(ColumnPlan& plan, const Sample& sample, ReadingRules rules,
                      std::optional<u64> labels = std::nullopt);
/// Of 0, 1.0, true and their like.
std::optional<bool> indicator_value(std::string_view item);
/// The label of a place in an indicator vector is its number, from 0.
std::string_view indicator_label(u64 place);

}  // namespace weft
