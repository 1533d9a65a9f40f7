#pragma once

#include <memory>

#include "weft/bench/results/result.h"
#include "weft/bench/workloads/subject.h"
#include "weft/models/distributed/process_group.h"

namespace weft::bench {

/// One rank's part in training a workload. The first rank uses it as any Subject, while the others
/// follow(). A group of one trains as a lone process does. All it is given must outlive it.
class ScalingSubject final : public Subject {
 public:
  ScalingSubject(ProcessGroup& group, const Workload& workload);

  /// Holds the first losses to those of one process, and that process to the reference.
  void verify(Check& check) override;
  u64 run(u64 steps) override;
  std::optional<double> loss() const override { return loss_; }

  /// Takes a run's steps again in lockstep, and notes where their time goes and what the links
  /// carry.
  void explain(Result& result);
  /// Releases the other ranks.
  void finish() { announce({}); }
  /// Does what the first rank does, until that finishes.
  void follow();

 private:
  struct Order {
    u64 steps = 0;  ///< None ends the work.
    bool explains = false;
  };

  /// For each step of one rank.
  struct StepCosts {
    double seconds = 0;
    double communication = 0;
    double waiting = 0;
    double bytes = 0;
  };

  void announce(const Order& order);
  std::vector<StepCosts> gather_costs(u64 steps);
  std::vector<double> measure_pairs();
  std::unique_ptr<Trainer> new_trainer(Device& device, const Network& network) const;

  ProcessGroup& group_;
  const Workload& workload_;
  TrainerSettings settings_;
  Network whole_;
  Network held_;
  std::unique_ptr<Trainer> trainer_;
  double loss_ = 0;
};

}  // namespace weft::bench
