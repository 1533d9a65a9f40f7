#include "weft/backends/opencl/api.h"

#include "weft/support/fail.h"

namespace weft::opencl {
namespace {

std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE:
      return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE:
      return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "the device is out of memory";
    case CL_OUT_OF_RESOURCES:
      return "the device is out of resources, or a kernel faulted";
    case CL_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case CL_BUILD_PROGRAM_FAILURE:
      return "a program did not compile";
    case CL_INVALID_WORK_GROUP_SIZE:
      return "the device cannot run this kernel in groups of this size";
    default:
      return "the driver refused";
  }
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  fail(memory ? ErrorCode::out_of_memory : ErrorCode::device, "opencl: {}: {} (error {})", action,
       meaning_of(status), status);
}

}  // namespace weft::opencl
