#pragma once

#include <vector>

#include "weft/bench/verify/check.h"
#include "weft/bench/verify/reference.h"

namespace weft::bench {

/// Follows one step of a device with the reference. Each step starts from the device's own weights,
/// since training magnifies rounding until two honest runs disagree.
class StepCheck {
 public:
  /// Call it before the step. `state` is named as Trainer::state names it. The rows and the weights
  /// that they meet go into the fingerprint if `identify`.
  StepCheck(Check& check, Device& device, const Network& network, const Dataset& data,
            const std::vector<u64>& rows, std::vector<NamedMatrix> state, bool identify);

  Reference& reference() { return reference_; }

  /// After the step, and with the reference's output gradient set: compares how each weight and
  /// the optimiser's state have changed. `step` counts from 0.
  void expect_update(const OptimizerSettings& settings, u64 step);

 private:
  /// The part of matrix `index` that the batch uses; empty if there is none with that prefix.
  Matrix read(std::string_view prefix, std::size_t index) const;
  double clipping_factor(double largest_norm) const;

  Check& check_;
  Device& device_;
  std::vector<NamedMatrix> state_;
  std::vector<std::string> names_;
  Reference reference_;
  std::vector<Matrix> first_;
  std::vector<Matrix> second_;
};

}  // namespace weft::bench
