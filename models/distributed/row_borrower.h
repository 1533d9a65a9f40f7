#pragma once

#include <vector>

#include "weft/models/distributed/row_message.h"
#include "weft/models/workspace.h"

namespace weft {

/// A worker's network, whose tables hold only the rows that the batch in hand uses.
class RowBorrower {
 public:
  RowBorrower(Device& device, Device& host, const Network& whole, const BatchCapacity& capacity,
              const WorkspaceOptions& options, u32 owners);

  Workspace& space() { return space_; }
  /// One for each owner.
  std::vector<RowMessage>& messages() { return messages_; }

  /// Asks for the distinct rows of the gathered batch, and renumbers its ids to match. With no
  /// samples it asks for nothing.
  void request_rows(u64 samples);
  /// Sends the messages' values and the dense weights to the device.
  void load(std::span<const float> dense);
  /// After Workspace::backward, replaces the messages' values by their gradients.
  void return_gradients();

 private:
  void renumber(u64 samples);
  /// Calls visit(the row in `staged_`, the row in its message, width) for each borrowed row.
  template <class Visit>
  void for_borrowed_rows(u32 set, const Visit& visit);
  std::span<float> staged(u32 set, u32 table);

  Device& device_;
  Network network_;
  Weights weights_;
  Workspace space_;
  IdBatch grouping_;
  std::vector<RowMessage> messages_;
  std::vector<std::vector<u32>> places_;    ///< By table: the local row of each, owner by owner.
  std::vector<std::vector<float>> staged_;  ///< By table.
};

}  // namespace weft
