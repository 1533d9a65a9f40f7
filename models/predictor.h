#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/models/metrics.h"
#include "weft/models/workspace.h"

namespace weft {

class ForwardPasses;

/// Runs rows through a network, for one thread at a time. Its memory grows to the largest batch it
/// has met. The device and the network must outlive it.
class WEFT_API Predictor {
 public:
  Predictor(Device& device, const Network& network, Weights weights, Task task);
  Predictor(Predictor&&) noexcept = default;
  ~Predictor();

  /// The predictions for each row: the probability of each class, or the standardised target.
  u64 width() const;

  /// Adds `share` times each prediction to `predictions`, which has width() for each row.
  void add_predictions(const Dataset& data, double share, std::span<double> predictions);
  std::vector<double> predict(const Dataset& data);
  /// In constant memory, but for AUC.
  Metrics evaluate(const Dataset& data, double target_scale = 1);

 private:
  void reserve(const Dataset& data);

  Device* device_;
  const Network* network_;
  Weights weights_;
  Task task_;
  std::shared_ptr<ForwardPasses> passes_;
};

}  // namespace weft
