#pragma once

#include <optional>
#include <span>

#include "weft/ops/routing/row_lists.h"

namespace weft {

/// Copies listed rows, as they are stored, between arrays and messages, with a launch for each
/// buffer. `messages` has a row for each list. The device must outlive it.
class RowMover {
 public:
  /// With an `own` peer, the lists of all others count only as far as the sharded tables.
  RowMover(Device& device, RowLayout layout, std::span<const RowRun> runs,
           std::optional<u32> own = {});

  void pack(const RowLists& lists, const Tensor& messages) const { move(lists, messages, true); }
  void unpack(const RowLists& lists, const Tensor& messages) const { move(lists, messages, false); }

 private:
  struct Launch {
    Tensor buffer;
    Tensor runs;
  };

  void move(const RowLists& lists, const Tensor& messages, bool packs) const;

  Device& device_;
  RowLayout layout_;
  std::optional<u32> own_;
  std::vector<Launch> launches_;
};

}  // namespace weft
