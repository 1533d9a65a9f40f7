#pragma once

#include "weft/models/stepper.h"

namespace weft {

/// For a process that trains alone. The device and the network must outlive it.
std::unique_ptr<Stepper> make_lone_stepper(Device& device, const Network& network,
                                           const Weights& weights, const Dataset& train,
                                           const LearnerSettings& settings);

}  // namespace weft
