#pragma once

#include <vector>

#include "weft/models/learner.h"
#include "weft/models/selftest/toy_task.h"

namespace weft {

class DeviceGroup;

struct QueuedRunOptions {
  StepForms forms;
  u64 steps_between_waits = Learner::kMostPendingSteps;
  bool averages = true;  ///< After every third step.
};

/// Some steps from fresh weights, as a Trainer would queue them, and all that they leave.
struct QueuedRun {
  QueuedRun(Device& device, const Network& network, const Dataset& data,
            const LearnerSettings& settings, u64 steps, const QueuedRunOptions& options = {});

  /// The same on a group of devices.
  QueuedRun(DeviceGroup& devices, const Network& network, const Dataset& data,
            const LearnerSettings& settings, u64 steps, const QueuedRunOptions& options = {});

  bool operator==(const QueuedRun&) const = default;

  std::vector<double> losses;  ///< The mean of each step.
  std::vector<float> weights;  ///< The last weights, then their average.
};

}  // namespace weft
