#pragma once

#include "weft/models/training/step_queue.h"

namespace weft {

/// The steps of a process that trains alone. The device and the network must outlive it.
std::unique_ptr<StepQueue> make_lone_queue(Device& device, const Network& network,
                                           const Weights& weights, const Dataset& train,
                                           const LearnerSettings& settings);

}  // namespace weft
