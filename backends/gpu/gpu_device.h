#pragma once

#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {

/// Ends the driver's name where steps are not replayed as graphs, so that results say so.
inline constexpr std::string_view kNoGraphs = ", no graphs";

/// False under WEFT_GRAPHS=0.
bool graphs_allowed();

std::shared_ptr<Device> open_card(Card card, const DeviceOptions& options,
                                  std::shared_ptr<Threads> threads);

}  // namespace weft::gpu
