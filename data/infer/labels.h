#pragma once

#include "weft/data/infer/statistics.h"
#include "weft/data/schema_state.h"

namespace weft {

/// Sets the task, and the classes or the target's scale. Classes come from all rows, held out or
/// not, so that each can be scored.
void decide_target(const RawTable& table, const Statistics& statistics, const ColumnRoles& roles,
                   Schema::State& state, Notes& notes);

/// What all spellings of a label have in common.
std::string label_key(std::string_view label);
/// "'cat' at 'a.csv' line 7".
std::string label_example(const RawTable& table, u32 code);

/// Encodes the labels of a target's dictionary. It takes `>50K.` for `>50K`, `1.0` for `1`, and in
/// a binary task `yes` for `1`.
class LabelEncoder {
 public:
  explicit LabelEncoder(const Schema::State& state);

  /// NaN for a class that the model does not have.
  float encode(const RawTable& table, u32 code) const;

 private:
  const Schema::State& state_;
  Dictionary spellings_;
  std::vector<u32> classes_;  ///< For each spelling.
};

}  // namespace weft
