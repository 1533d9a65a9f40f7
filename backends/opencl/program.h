#pragma once

#include "weft/backends/opencl/api.h"
#include "weft/runtime/device.h"

namespace weft::opencl {

/// Builds a module's OpenCL form, or loads what an earlier process built. A failure carries the
/// compiler's log.
Program build_program(cl_context context, cl_device_id device, const DeviceInfo& info,
                      const Module& module);

}  // namespace weft::opencl
