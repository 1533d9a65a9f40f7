#include "weft/runtime/device_list.h"

#include <strings.h>

#include <algorithm>

#include "weft/runtime/registry.h"

namespace weft {

std::vector<std::string> find_devices(const std::vector<std::string>& names) {
  std::vector<std::string> ids;
  for (const std::string& name : names) {
    const std::vector<std::string> chosen = chosen_devices(name);
    const std::string backend = chosen.front().substr(0, chosen.front().find(':'));
    const auto add = [&](const std::string& id) {
      if (std::ranges::count(ids, id) == 0) ids.push_back(id);
    };
    std::ranges::for_each(chosen, add);
    if (strcasecmp(name.c_str(), backend.c_str()) != 0) continue;
    for (const DeviceInfo& info : report_backend(backend).devices) add(info.id());
  }
  return ids;
}

}  // namespace weft
