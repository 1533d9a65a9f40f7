#pragma once

#include "weft/data/infer/statistics.h"
#include "weft/data/schema_state.h"

namespace weft {

/// Sets the task of a target that was read as labels, and its classes unless it is a regression.
/// `counts` are by code, and `rows` are all that were read.
void decide_classes(const RawColumn& column, const std::vector<u64>& counts,
                    std::optional<Task> task, bool is_categorical, u64 rows, Target& target,
                    Notes& notes);

/// Throws unless the label is a number.
double finite_label_value(const RawColumn& column, u32 code);
/// What all spellings of a label have in common.
std::string label_key(std::string_view label, ReadingRules rules = ReadingRules::current);
/// "'cat' at 'a.csv' line 7".
std::string label_example(const RawColumn& column, u32 code);

/// Encodes the labels of a target's dictionary. It takes `>50K.` for `>50K`, `1.0` for `1`, and in
/// a binary task `yes` for `1`.
class LabelEncoder {
 public:
  /// The target must outlive it.
  explicit LabelEncoder(const Target& target);

  std::optional<u32> find(std::string_view label) const;
  /// NaN for a class that the model does not have.
  float encode(const RawColumn& column, u32 code) const;

 private:
  const Target& target_;
  TextMap<u32> classes_;  ///< For each spelling.
};

}  // namespace weft
