#pragma once

#include <array>
#include <optional>

#include "weft/models/distributed/link.h"
#include "weft/models/distributed/roles.h"
#include "weft/models/distributed/row_borrower.h"
#include "weft/models/distributed/row_owner.h"
#include "weft/models/training/host_batches.h"
#include "weft/models/training/step.h"

namespace weft {

/// Where one rank runs. A server computes nothing, and its device is its host.
struct RankDevices {
  Device& device;
  Device& host;  ///< The CPU.
};

/// One rank's part in each step. A step has three exchanges: workers ask for their distinct rows,
/// owners lend them, and workers return their gradients beside the dense gradient. The mathematics
/// is that of one Learner on the whole batch. All it is given must outlive it.
class RankStepper final : public Stepper {
 public:
  RankStepper(Link& link, const Roles& roles, const RankDevices& devices, const Network& whole,
              const Network& held, Weights weights, Dataset train, const Dataset& validation,
              const LearnerSettings& settings);

  SampleRange share_of(u64 samples) const override { return roles_.share_of(samples); }
  void step(u64 step, std::span<const u64> rows, float rate_factor) override;
  u64 pending_steps() const override { return pending_.size(); }
  std::span<const StepLoss> take_losses() override;
  std::vector<NamedMatrix> optimizer_state() const override;
  Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) override;

 private:
  void borrow_rows(std::optional<RowBorrower>& borrower, u64 samples, const Weights& weights);
  void compute(u64 step, SampleRange share);
  void hand_over_dense(u64 first, bool computed);
  void return_gradients();
  void update(u64 step, float rate_factor);

  Link& link_;
  Roles roles_;
  RankDevices devices_;
  const Network& whole_;
  Weights weights_;
  LearnerSettings settings_;
  Step step_;
  BatchCapacity validation_capacity_;
  std::optional<RowOwner> owner_;
  std::optional<RowBorrower> learner_;
  std::optional<RowBorrower> predictor_;
  std::optional<RowGatherer> gatherer_;

  /// By layer: where the dense gradient is final from, once the backward pass has been through it.
  std::vector<u64> final_from_;
  u64 handed_from_ = 0;
  std::vector<float> dense_gradient_;
  std::vector<std::vector<float>> workers_gradients_;  ///< On the first server.
  Tensor loss_blocks_;
  std::vector<float> host_loss_blocks_;
  std::array<float, 2> own_loss_{};  ///< The total and the weight.
  std::array<float, 2> whole_loss_{};
  std::vector<StepLoss> pending_;
  std::vector<StepLoss> taken_;
};

}  // namespace weft
