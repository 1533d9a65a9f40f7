#pragma once

#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// What a batch of users chose, in host memory. An entry is one user's one item, and entries are in
/// the order of their users.
struct ChoiceLists {
  /// Numbers the entries' items by their place among the distinct ones, and returns those in order.
  std::vector<u32> group_items();

  std::vector<u32> user_starts{0};     ///< users + 1 indices of entries.
  std::vector<u32> entry_items;        ///< Once grouped, counted from the row after the negatives.
  std::vector<float> target_weights;   ///< How much each entry counts in the loss.
  std::vector<float> history_weights;  ///< How much of each entry's item is added to its user.
  std::vector<u32> item_starts;        ///< chosen items + 1 indices into `item_entries`.
  std::vector<u32> item_entries;       ///< The entries, in the order of their items.
};

/// Grouped ChoiceLists on a device, as contiguous tensors.
struct Choices {
  /// SumLines on the device.
  struct Lines {
    Tensor lines;
    u32 early = 0;
  };

  Choices() = default;
  /// For vectors of this width.
  Choices(Device& device, const ChoiceLists& lists, u64 width);

  u64 users() const { return user_starts.size() - 1; }
  u64 chosen_items() const { return item_starts.size() - 1; }

  Tensor user_starts, entry_items, target_weights, history_weights, item_starts, item_entries;
  Tensor entry_users;
  // For the dialect's kernels alone.
  Tensor user_weights;  ///< The sum of each user's target weights.
  Lines user_lines, item_lines;
};

}  // namespace weft
