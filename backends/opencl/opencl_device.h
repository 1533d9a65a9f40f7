#pragma once

#include "weft/backends/opencl/api.h"
#include "weft/backends/plugin.h"

namespace weft::opencl {

/// A device that the loader found.
struct Adapter {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  DeviceInfo info;
  GemmChoice gemm = GemmChoice::automatic;
};

std::shared_ptr<Device> open_adapter(const Adapter& adapter, const DeviceOptions& options,
                                     std::shared_ptr<Threads> threads);

}  // namespace weft::opencl
