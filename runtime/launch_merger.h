#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "weft/runtime/launch_sharing.h"

namespace weft {

/// One entry of a queue that has yet to reach its device: a launch, a recording or a call.
struct HeldWork {
  const Kernel* kernel = nullptr;
  Grid grid;
  std::vector<Argument> arguments;
  std::shared_ptr<const std::vector<HeldWork>> recording;  ///< It holds no other recording.
  std::function<void(Device&)> call;  ///< An upload, a copy, a fill or a library's product.
};

using HeldQueue = std::vector<HeldWork>;

/// The entries that a queue has once its recordings are written out.
u64 expanded_size(const HeldQueue& queue);

/// Hands independent queues to a device, each in its own order. Launches of one kernel that are
/// next in several queues become one launch, and recordings that recur together become one graph.
class LaunchMerger {
 public:
  /// The device must be a LaunchSharing, and outlive this.
  explicit LaunchMerger(Device& device);

  void queue(std::span<const HeldQueue* const> queues);

 private:
  /// What is left of a queue, last first.
  using Rest = std::vector<const HeldWork*>;

  struct Graph {
    std::vector<std::weak_ptr<const HeldQueue>> parts;
    std::function<void()> replay;  ///< Empty until the parts meet again.
  };

  void merge(std::span<const HeldQueue* const> queues);
  void replay_next(std::vector<Rest>& rests);
  void launch_next(std::vector<Rest>& rests);

  Device& device_;
  LaunchSharing& sharing_;
  std::map<std::vector<const HeldQueue*>, Graph> graphs_;
};

}  // namespace weft
