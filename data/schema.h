#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/target.h"

namespace weft {

/// How raw columns become a Dataset, as learnt from the training rows. Immutable, and cheap to
/// copy.
class WEFT_API Schema {
 public:
  /// Every table's row for ids that are unseen or too rare.
  static constexpr u32 kReservedRow = 0;

  struct State;
  explicit Schema(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

  const InputShape& shape() const;
  const std::vector<Target>& targets() const;
  /// These, classes() and the two after it are of the first target.
  Task task() const;
  const std::string& target() const;
  /// The columns of the training data, but for the targets and the weight.
  std::vector<std::string> features() const;
  /// Those of them that new rows must have.
  std::vector<std::string> needed_columns() const;
  /// Those of these that are split into words.
  std::vector<std::string> text_columns() const;
  /// The labels by class index; for a binary task the positive one is last. Empty for regression.
  const std::vector<std::string>& classes() const;
  /// A regression target is stored as (value - target_mean()) / target_scale().
  double target_mean() const;
  double target_scale() const;

  std::string table_name(u32 table) const;
  /// The table that a column's ids index. Throws, naming the columns that have one, if it has none.
  u32 table_of(std::string_view column) const;
  /// The id that a row stands for; empty for a reserved or hashed row.
  std::optional<std::string> id_of(u32 table, u64 row) const;
  std::optional<u64> row_of(u32 table, std::string_view id) const;

  /// One line for each target and each column: its role and size.
  std::vector<std::string> describe() const;

  /// The stored form: JSON, and the vocabularies as bytes, since they can be large.
  std::string to_json() const;
  std::string vocabulary_bytes() const;
  /// Checks everything, and throws bad_input on what it cannot use.
  static Schema from_stored(std::string_view json, std::string_view vocabulary_bytes);

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace weft
