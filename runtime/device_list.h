#pragma once

#include <string>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// The ids of the devices that `names` stand for, each once. A name is what open_device() takes,
/// except that a bare backend means all of its devices.
std::vector<std::string> find_devices(const std::vector<std::string>& names);

/// If `choice` left it to "auto" and that took the CPU: a line for each backend whose plugin is
/// damaged, or that cannot use a card the machine has. None on a healthy machine with no GPU.
std::vector<std::string> passed_over(std::string_view choice, const Device& chosen);

/// As open_device(), but a choice with no index takes its backend's GPUs in turn, so that the
/// processes of one machine get one each.
std::shared_ptr<Device> open_device_in_turn(std::string_view choice, const DeviceOptions& options,
                                            u32 turn);

}  // namespace weft
