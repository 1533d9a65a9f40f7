#pragma once

#include "weft/models/learner.h"

namespace weft {

/// FP16 products lose gradients below 6e-5. This brings one sample's gradient at the output to
/// about 16, which leaves three orders of magnitude above it and five below.
float loss_scale_for(Precision precision, u64 batch_size);

/// Dividing by it makes training the same whatever unit the sample weights are in.
float mean_sample_weight(const Dataset& data);

}  // namespace weft
