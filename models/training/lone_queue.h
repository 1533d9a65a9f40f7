#pragma once

#include "weft/models/training/step_queue.h"

namespace weft {

/// The forms that steps take on a device with a queue. None changes a result by more than rounding.
struct StepForms {
  bool fused = true;
  u64 most_in_graph = BatchSettings().most_at_once;
};

/// The steps of a process that trains alone. `average` may be absent. The device and the network
/// must outlive it.
std::unique_ptr<StepQueue> make_lone_queue(Device& device, const Network& network,
                                           const Weights& weights, const Weights& average,
                                           const Dataset& train, const LearnerSettings& settings,
                                           const StepForms& forms = {});

}  // namespace weft
