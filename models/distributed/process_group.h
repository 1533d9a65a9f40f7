#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/models/distributed/link.h"
#include "weft/models/distributed/roles.h"
#include "weft/models/learner.h"

namespace weft {

/// The ranks that train one model together. Each makes the same calls in the same order.
class ProcessGroup {
 public:
  /// Opens this rank's device. Where `backend` has no index, the ranks of a machine take its GPUs
  /// in turn; where the options have no thread count, ranks divide the cores they share.
  ProcessGroup(Communicator& job, const Distribution& distribution, const std::string& backend,
               DeviceOptions options);
  /// For a rank that is a thread, and has its device.
  ProcessGroup(Communicator& threads, std::shared_ptr<Device> device);

  Device& device() const { return *device_; }
  Device& host() const { return *host_; }
  /// Has this rank's weights: its device, or the host for a parameter server.
  Device& holder() const { return *holder_; }
  /// For shares that outgrow the devices. Their rows then cross the bus in each step.
  void hold_on_host();
  bool is_one_process() const { return is_one_process_; }
  const Roles& roles() const { return roles_; }
  Link& link() { return link_; }
  /// Whether any rank's threads share cores with another's.
  bool oversubscribed() const { return oversubscribed_; }
  /// Who runs where and how they are linked, and advice if cores lie idle.
  const std::vector<std::string>& notes() const { return notes_; }

  /// How rows and gradients travel, and why. Empty if all devices are CPUs.
  const std::string& transport() const { return transport_; }

  /// Whether this is the rank that writes files.
  bool leads() const { return roles_.rank == 0; }
  /// Whether any of them says yes.
  bool any(bool mine) { return any_rank(link_.job(), mine); }
  u64 least(u64 mine);
  /// Throws unless all give the same. `what` names it, in the plural.
  void require_same(std::string_view what, const std::string& mine);
  /// Replaces each loss by its sum over the ranks.
  void sum(std::span<StepLoss> losses);

  /// The weights that this rank holds, as a network with no layers. A Learner of it takes its
  /// steps with the group.
  Network held_part(const Network& whole);
  /// The first rank gets the weights of `whole` on `target`, and the others get none.
  Weights gather(const Network& held, const Weights& share, const Network& whole, Device& target);

 private:
  std::shared_ptr<Device> open_own_device(Communicator& job, const std::string& backend,
                                          DeviceOptions options);
  /// Has transfers go from card to card, or returns why they cannot.
  std::string link_cards();
  void connect();

  Roles roles_;
  bool is_one_process_ = false;
  bool oversubscribed_ = false;
  std::vector<std::string> notes_;
  std::string transport_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<Device> host_;
  Device* holder_ = nullptr;
  Link link_;
};

}  // namespace weft
