#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/models/distributed/link.h"
#include "weft/models/distributed/roles.h"
#include "weft/models/training/team.h"

namespace weft {

/// The ranks of a job as a Team. Every rank makes one at the same time.
class RankTeam final : public Team {
 public:
  /// Opens this rank's device. Where `backend` has no index, the ranks of a machine take its GPUs
  /// in turn; where the options have no thread count, ranks divide the cores they share.
  RankTeam(Communicator& job, const Distribution& distribution, const std::string& backend,
           DeviceOptions options);

  /// The CPU, which holds this rank's weights.
  Device& host() const { return *host_; }
  Device& device() const { return *device_; }
  const Roles& roles() const { return roles_; }
  Link& link() { return link_; }
  /// Whether any rank's threads share cores with another's.
  bool oversubscribed() const { return oversubscribed_; }
  /// Who runs where, and advice if cores lie idle.
  const std::vector<std::string>& notes() const { return notes_; }

  bool leads() const override { return roles_.rank == 0; }
  bool any(bool mine) override { return any_rank(link_.job(), mine); }
  void require_same(std::string_view what, const std::string& mine) override;
  std::string take_notice() override { return device_->take_notice(); }
  Network held_part(const Network& whole) override;
  std::unique_ptr<Stepper> make_stepper(const Network& whole, const Network& held,
                                        const Weights& weights, const Dataset& train,
                                        const Dataset& validation,
                                        const LearnerSettings& settings) override;

 private:
  Link link_;
  Roles roles_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<Device> host_;
  bool oversubscribed_ = false;
  std::vector<std::string> notes_;
};

}  // namespace weft
