#pragma once

#include <string>
#include <vector>

#include "weft/runtime/registry.h"

namespace weft {

/// The backends of list_backends(), and its report on one of them, which loads no other.
std::vector<std::string> backend_names();
BackendReport report_backend(std::string_view name);

/// The ids of the device that open_device(choice) gives, and of its partners.
std::vector<std::string> chosen_devices(std::string_view choice);

/// The ids of the devices that `names` stand for, each once. A name is what open_device() takes,
/// except that a bare backend means all of its devices.
std::vector<std::string> find_devices(const std::vector<std::string>& names);

/// If `choice` left it to "auto": a line for each backend before the chosen one whose plugin is
/// damaged, or that cannot use a card the machine has. None on a healthy machine.
std::vector<std::string> passed_over(std::string_view choice, const Device& chosen);

/// As open_device(), but with no partners. A list is taken in turn, and so are the GPUs of a
/// backend with no index, so that the processes of one machine get one each.
std::shared_ptr<Device> open_device_in_turn(std::string_view choice, const DeviceOptions& options,
                                            u32 turn);

}  // namespace weft
