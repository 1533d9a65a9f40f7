#pragma once

#include <string>

#include "weft/models/trainer.h"

// Whether a network's tables stay on the devices that train it.
namespace weft {

/// Has the tables kept on the host if `networks` such networks, trained in turn, outgrow the
/// device, or their shares outgrow any device of their group. Returns what to tell the user then.
/// Throws out_of_memory, with the sizes, if nothing fits.
std::string place_tables(Network& network, const Device& device, const TrainingSet& set,
                         const TrainerSettings& settings, u64 networks);

/// For each tower of such a network, the memory that its cache may take once the weights exist.
std::vector<u64> cache_budgets(const Network& network, const Device& device, const TrainingSet& set,
                               const LearnerSettings& settings);

}  // namespace weft
