#pragma once

#include "weft/data/load.h"
#include "weft/models/architectures.h"
#include "weft/models/tuning/option_rules.h"

// From a user's options to what each part takes.
namespace weft {

DeviceOptions device_options(const TrainOptions& options);
LoadOptions load_options(const TrainOptions& options);

/// Takes options whose sizes have been chosen.
Architecture architecture_for(const TrainOptions& options, const Schema& schema);

/// The architecture's network, with its tables named after the schema's.
Network network_for(const Architecture& architecture, const Schema& schema);

}  // namespace weft
