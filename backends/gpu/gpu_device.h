#pragma once

#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {

std::shared_ptr<Device> open_card(Card card, const DeviceOptions& options,
                                  std::shared_ptr<Threads> threads);

}  // namespace weft::gpu
