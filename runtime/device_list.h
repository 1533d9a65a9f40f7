#pragma once

#include <string>
#include <vector>

namespace weft {

/// The ids of the devices that `names` stand for, each once. A name is what open_device() takes,
/// except that a bare backend means all of its devices.
std::vector<std::string> find_devices(const std::vector<std::string>& names);

}  // namespace weft
