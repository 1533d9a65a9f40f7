#include "weft/runtime/device_list.h"

#include <strings.h>

#include <algorithm>

#include "weft/runtime/registry.h"

namespace weft {

std::vector<std::string> find_devices(const std::vector<std::string>& names) {
  std::vector<std::string> ids;
  const auto add = [&](const DeviceInfo& info) {
    if (std::ranges::count(ids, info.id()) == 0) ids.push_back(info.id());
  };
  for (const std::string& name : names) {
    // Opening it gives the registry's error for what is not there.
    const DeviceInfo first = open_device(name, {.threads = 1})->info();
    add(first);
    if (first.backend == "cpu" || strcasecmp(name.c_str(), first.backend.c_str()) != 0) continue;
    for (const BackendReport& backend : list_backends()) {
      if (backend.name == first.backend) std::ranges::for_each(backend.devices, add);
    }
  }
  return ids;
}

}  // namespace weft
