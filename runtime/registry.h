#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// A backend's devices or, where it has none, why and what to do about it.
struct BackendReport {
  std::string name;
  std::vector<DeviceInfo> devices;
  std::string reason;
  std::string remedy;
  std::vector<std::string> warnings;  ///< Of drivers and cards that are there and cannot be used.
};

/// Every backend Weft knows, present or not.
WEFT_API std::vector<BackendReport> list_backends();

/// Opens "cpu", "cuda", "hip", "opencl" or "auto", with an optional ":INDEX", in any letter case.
/// An empty choice means WEFT_BACKEND, or "auto" without it. A named backend that is not there is
/// an error, as is a precision the device lacks. "cuda:0,cuda:1" or "cuda:all" opens the first,
/// with the others as its Device::partners: train() then uses all, and everything else the first.
WEFT_API std::shared_ptr<Device> open_device(std::string_view choice = {},
                                             const DeviceOptions& options = {});

}  // namespace weft
