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
};

/// Every backend Weft knows, present or not.
WEFT_API std::vector<BackendReport> list_backends();

/// If `choice` left it to "auto" and that took the CPU: a line for each backend whose plugin is
/// damaged, or that cannot use a card the machine has. None on a healthy machine with no GPU.
std::vector<std::string> passed_over(std::string_view choice, const Device& chosen);

/// Opens "cpu", "cuda", "hip", "opencl" or "auto", with an optional ":INDEX", in any letter case.
/// An empty choice means WEFT_BACKEND, or "auto" without it. A named backend that is not there is
/// an error, as is a precision the device lacks.
WEFT_API std::shared_ptr<Device> open_device(std::string_view choice = {},
                                             const DeviceOptions& options = {});

/// The same, but a choice with no index takes its backend's GPUs in turn, so that the processes of
/// one machine get one each.
std::shared_ptr<Device> open_device_in_turn(std::string_view choice, const DeviceOptions& options,
                                            u32 turn);

}  // namespace weft
