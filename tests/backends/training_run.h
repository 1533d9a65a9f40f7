#pragma once

#include <string>
#include <vector>

#include "weft/models/learner.h"

namespace weft::test {

/// A small network trained from a fixed seed on rows whose label mostly follows their first id.
/// Every fourth batch is short. The device must outlive it.
class TrainingRun {
 public:
  TrainingRun(Device& device, const std::string& architecture, FirstLayer form, u64 steps);

  /// Checks each step's loss against the CPU's, to within a share of it.
  void check_follows(const TrainingRun& on_cpu, double within) const;
  /// What the trained weights predict once they are copied to `device`.
  std::vector<double> predictions_on(Device& device) const;

 private:
  Device* device_;
  Network network_;
  Weights weights_;
  std::vector<double> losses_;
};

}  // namespace weft::test
