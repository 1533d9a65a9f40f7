// Stands in front of the OpenCL loader, and gives a good driver the faults of bad ones.
// WEFT_TEST_DRIVER_FAULT is FAULT:PLACE, where the place is a kernel's name or a call's.
#include <CL/cl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

namespace {

bool has_fault(const std::string& fault, const std::string& place) {
  const char* asked = std::getenv("WEFT_TEST_DRIVER_FAULT");
  return asked != nullptr && asked == fault + ":" + place;
}

void misbehave_at(const std::string& place) {
  if (has_fault("crash", place)) std::raise(SIGKILL);
  while (has_fault("hang", place)) pause();
}

template <class Function>
Function* in_loader(Function&, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), name));
}

std::string name_of(cl_kernel kernel) {
  std::string name(256, '\0');
  in_loader(clGetKernelInfo, "clGetKernelInfo")(kernel, CL_KERNEL_FUNCTION_NAME, name.size(),
                                                name.data(), nullptr);
  return name.erase(name.find('\0'));
}

}  // namespace

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  misbehave_at(__func__);
  return in_loader(clGetPlatformIDs, __func__)(room, platforms, count);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info what, size_t room, void* value,
                                size_t* size) {
  const cl_int status =
      in_loader(clGetKernelWorkGroupInfo, __func__)(kernel, device, what, room, value, size);
  misbehave_at(name_of(kernel));
  if (what == CL_KERNEL_WORK_GROUP_SIZE && has_fault("small-groups", name_of(kernel))) {
    *static_cast<size_t*>(value) = 64;
  }
  return status;
}

// NVIDIA's driver is reported to fail from 2 GiB on. A lower limit shows the same with less memory.
cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern,
                           size_t pattern_bytes, size_t offset, size_t bytes, cl_uint awaited_count,
                           const cl_event* awaited, cl_event* event) {
  if (has_fault("small-fills", __func__) && bytes > size_t{256} << 20) return CL_OUT_OF_RESOURCES;
  return in_loader(clEnqueueFillBuffer, __func__)(queue, buffer, pattern, pattern_bytes, offset,
                                                  bytes, awaited_count, awaited, event);
}
