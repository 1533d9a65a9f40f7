#include <CL/cl_ext.h>

#include <mutex>

#include "weft/backends/opencl/blas.h"
#include "weft/backends/opencl/drivers.h"
#include "weft/backends/opencl/opencl_device.h"
#include "weft/backends/plugin.h"

namespace weft::opencl {
namespace {

std::vector<cl_platform_id> find_platforms() {
  cl_uint count = 0;
  const cl_int status = clGetPlatformIDs(0, nullptr, &count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR || (status == CL_SUCCESS && count == 0)) return {};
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
  const std::string flaw = gemm_choice() == GemmChoice::portable ? "" : Blas::flaw_on(device);
  const GemmChoice choice = flaw.empty() ? gemm_choice() : GemmChoice::portable;
  DeviceInfo info{
      .backend = "opencl",
      .index = index,
      .name = query_text(clGetDeviceInfo, device, CL_DEVICE_NAME),
      .driver = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + " " +
                query_text(clGetDeviceInfo, device, CL_DRIVER_VERSION),
      .libraries = Blas::version(),
      .gemm = describe_gemm(choice) + (flaw.empty() ? "" : " (" + flaw + ")"),
      .is_gpu = is_gpu,
      .memory_bytes = query<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_buffer_bytes = query<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .compute_units = query<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .gpu_forms = gpu_forms_asked(),
      .is_integrated =
          is_gpu && query<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0};
  return {platform, device, std::move(info), choice};
}

struct Survey {
  bool has_platform = false;
  std::vector<Adapter> adapters;
  std::vector<std::string> rejected;
};

Survey survey_devices() {
  static std::mutex mutex;  // Some drivers set themselves up, unguarded, on the first query.
  const std::scoped_lock lock(mutex);
  Survey survey;
  for (cl_platform_id platform : find_platforms()) {
    survey.has_platform = true;
    for (cl_device_id device : find_devices(platform)) {
      const std::string_view flaw = shortcoming(device);
      if (flaw.empty()) {
        survey.adapters.push_back(describe_adapter(platform, device, survey.adapters.size()));
      } else {
        survey.rejected.push_back(
            fmt::format("{} {}", query_text(clGetDeviceInfo, device, CL_DEVICE_NAME), flaw));
      }
    }
  }
  return survey;
}

std::vector<std::string> all_that_is_unusable(Survey survey) {
  for (std::string& line : unloadable_drivers()) survey.rejected.push_back(std::move(line));
  return std::move(survey.rejected);
}

std::vector<Adapter> find_adapters() {
  Survey survey = survey_devices();
  if (!survey.adapters.empty()) return std::move(survey.adapters);
  std::string reason = survey.has_platform ? "no OpenCL driver has a usable device"
                                           : "the OpenCL loader found no driver (ICD)";
  for (const std::string& line : all_that_is_unusable(survey)) reason += "; " + line;
  throw Error(ErrorCode::unavailable, reason);
}

class OpenclBackend final : public Backend {
 public:
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> devices;
    for (Adapter& adapter : find_adapters()) devices.push_back(std::move(adapter.info));
    return devices;
  }

  std::vector<std::string> warnings() override { return all_that_is_unusable(survey_devices()); }

  std::shared_ptr<Device> open(u32 index, const DeviceOptions& options,
                               std::shared_ptr<Threads> threads) override {
    const Adapter adapter = find_adapters().at(index);
    require(adapter.gemm == gemm_choice() || gemm_choice() != GemmChoice::library,
            "WEFT_GEMM is 'library', but {} has only the {}", adapter.info.id(), adapter.info.gemm);
    return open_adapter(adapter, options, std::move(threads));
  }
};

}  // namespace
}  // namespace weft::opencl

weft::Backend& weft::plugin_backend() {
  static opencl::OpenclBackend backend;
  return backend;
}
