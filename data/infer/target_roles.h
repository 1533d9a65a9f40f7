#pragma once

#include "weft/data/read/rows.h"
#include "weft/data/target.h"

namespace weft {

constexpr const char* kTaskNames[] = {"binary", "multiclass", "regression", "ranking",
                                      "multilabel"};

/// What the options say of one target.
struct TargetRole {
  u32 column = 0;
  std::optional<Task> task;
  std::optional<Loss> loss;  ///< Named for this target, or for the only one.
  std::string labels;        ///< CodedTexts::labels.
};

/// An entry of an option for one target, or else for each that it fits.
struct TargetEntry {
  std::optional<u32> target;  ///< Its place among the targets.
  std::string value;

  bool may_be_for(u32 index) const { return target.value_or(index) == index; }
};

/// --target and the options that go with it, checked and matched with a file's columns.
struct TargetRoles {
  std::vector<TargetRole> each;
  std::optional<Loss> loss_of_numbers;  ///< For those of several targets that hold numbers.
  std::vector<TargetEntry> positive;
  std::vector<TargetEntry> class_weight;

  const TargetRole* of(u32 column) const;
  /// Its loss, if it turns out to be a regression.
  Loss loss_of(const TargetRole& role) const {
    return role.loss.value_or(loss_of_numbers.value_or(Loss()));
  }
};

TargetRoles assign_target_roles(const ColumnOptions& options, const RowOrigin& origin);

/// Throws on an entry of --loss that no file could make right.
void check_losses(const std::vector<std::string>& entries);

}  // namespace weft
