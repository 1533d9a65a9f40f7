#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/models/learner.h"
#include "weft/models/metrics.h"

namespace weft {

struct SampleRange {
  u64 first = 0;
  u64 count = 0;
};

/// What a Trainer drives: a Learner and a Predictor, or the same work spread over many processes.
class Stepper {
 public:
  virtual ~Stepper() = default;

  /// The samples of a batch that this process computes. step() reads no others.
  virtual SampleRange share_of(u64 samples) const { return {0, samples}; }

  // As in Learner.
  virtual void step(u64 step, std::span<const u64> rows, float rate_factor) = 0;
  virtual u64 pending_steps() const = 0;
  virtual std::span<const StepLoss> take_losses() = 0;
  virtual std::vector<NamedMatrix> optimizer_state() const = 0;

  /// As in Predictor. Every call has the same weights and rows.
  virtual Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) = 0;
};

}  // namespace weft
