#include <CL/cl_ext.h>

#include <mutex>

#include "weft/backends/opencl/blas.h"
#include "weft/backends/opencl/opencl_device.h"
#include "weft/backends/plugin.h"

namespace weft::opencl {
namespace {

std::vector<cl_platform_id> find_platforms() {
  cl_uint count = 0;
  const cl_int status = clGetPlatformIDs(0, nullptr, &count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR || (status == CL_SUCCESS && count == 0)) {
    fail(ErrorCode::unavailable, "the OpenCL loader found no driver (ICD)");
  }
  check(status, "listing platforms");
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "listing platforms");
  return platforms;
}

/// A platform that fails has no devices, and must not hide those of the others.
std::vector<cl_device_id> find_devices(cl_platform_id platform) {
  cl_uint count = 0;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> devices(count);
  const cl_int status =
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  return status == CL_SUCCESS ? devices : std::vector<cl_device_id>();
}

/// Why the device cannot run the dialect, or nothing.
std::string_view shortcoming(cl_device_id device) {
  const std::string version = query_text(clGetDeviceInfo, device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    return "is older than OpenCL 1.2";
  }
  if (!query<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_AVAILABLE)) return "is not available";
  if (!query<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_COMPILER_AVAILABLE)) {
    return "has no compiler";
  }
  if (query<std::size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < kMaxGroupSize) {
    return "cannot run groups of 256 items";
  }
  return {};
}

std::string describe_gemm(GemmChoice choice) {
  if (choice == GemmChoice::portable) return "portable kernel";
  const std::string library = Blas::version() + ", untuned";
  return choice == GemmChoice::library
             ? library
             : "portable kernel, or " + library + ", where that is faster";
}

bool gpu_forms_asked() {
  const std::string_view forms = setting("WEFT_OPENCL_FORMS");
  require(forms.empty() || forms == "auto" || forms == "gpu",
          "WEFT_OPENCL_FORMS is '{}': choose auto or gpu", forms);
  return forms == "gpu";
}

Adapter describe_adapter(cl_platform_id platform, cl_device_id device, u32 index) {
  const auto type = query<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE);
  // Simulators claim every type at once.
  const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0 && (type & CL_DEVICE_TYPE_CPU) == 0;
  const GemmChoice choice = gemm_choice();
  DeviceInfo info{
      .backend = "opencl",
      .index = index,
      .name = query_text(clGetDeviceInfo, device, CL_DEVICE_NAME),
      .driver = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + " " +
                query_text(clGetDeviceInfo, device, CL_DRIVER_VERSION),
      .libraries = Blas::version(),
      .gemm = describe_gemm(choice),
      .is_gpu = is_gpu,
      .memory_bytes = query<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_buffer_bytes = query<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .compute_units = query<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .gpu_forms = gpu_forms_asked()};
  return {platform, device, std::move(info), choice};
}

std::vector<Adapter> find_adapters() {
  static std::mutex mutex;  // Some drivers set themselves up, unguarded, on the first query.
  const std::scoped_lock lock(mutex);
  std::vector<Adapter> adapters;
  std::string rejected;
  for (cl_platform_id platform : find_platforms()) {
    for (cl_device_id device : find_devices(platform)) {
      const std::string_view flaw = shortcoming(device);
      if (flaw.empty()) {
        adapters.push_back(describe_adapter(platform, device, adapters.size()));
      } else {
        rejected +=
            fmt::format("; {} {}", query_text(clGetDeviceInfo, device, CL_DEVICE_NAME), flaw);
      }
    }
  }
  if (adapters.empty()) {
    fail(ErrorCode::unavailable, "no OpenCL driver has a usable device{}", rejected);
  }
  return adapters;
}

class OpenclBackend final : public Backend {
 public:
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> devices;
    for (Adapter& adapter : find_adapters()) devices.push_back(std::move(adapter.info));
    return devices;
  }

  std::shared_ptr<Device> open(u32 index, const DeviceOptions& options,
                               std::shared_ptr<Threads> threads) override {
    return open_adapter(find_adapters().at(index), options, std::move(threads));
  }
};

}  // namespace
}  // namespace weft::opencl

weft::Backend& weft::plugin_backend() {
  static opencl::OpenclBackend backend;
  return backend;
}
