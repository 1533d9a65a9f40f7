#pragma once

#include <memory>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// A family of devices. It has static lifetime, and many threads may use it at once.
class Backend {
 public:
  virtual ~Backend() = default;

  /// At least one device, or an Error that says why there is none.
  virtual std::vector<DeviceInfo> devices() = 0;
  /// A line for each driver or card that is there and that devices() leaves out, with the reason.
  virtual std::vector<std::string> warnings() { return {}; }
  /// `index` and the precision are among those that devices() gave.
  virtual std::shared_ptr<Device> open(u32 index, const DeviceOptions& options,
                                       std::shared_ptr<Threads> threads) = 0;
};

/// The one backend that is part of the library.
Backend& cpu_backend();

/// C++ types cross the border of a plugin, so it must come from the same version as the library.
/// Raise the revision whenever one of those types changes.
#define WEFT_PLUGIN_VERSION WEFT_PROJECT_VERSION " revision 4"

}  // namespace weft

/// What a plugin exports. The second is called only if the first gives WEFT_PLUGIN_VERSION.
extern "C" WEFT_API const char* weft_plugin_version();
extern "C" WEFT_API weft::Backend* weft_plugin_backend();
