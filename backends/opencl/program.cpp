#include "weft/backends/opencl/program.h"

#include <cstdlib>

#include "weft/backends/opencl/cache_entry.h"
#include "weft/backends/opencl/signatures.h"
#include "weft/support/fail.h"

namespace weft::opencl {
namespace {

/// As near to the CPU's arithmetic as the device allows. Without -w, drivers print warnings.
std::string build_options(cl_device_id device) {
  const auto floats =
      query<cl_device_fp_config>(clGetDeviceInfo, device, CL_DEVICE_SINGLE_FP_CONFIG);
  const bool exact = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return fmt::format("-cl-std=CL1.2 -w -cl-denorms-are-zero{}",
                     exact ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

/// PoCL keeps each kernel it has run on disk itself. Asking it for a binary would make it compile
/// every kernel, used or not, once more.
bool driver_keeps_binaries(const DeviceInfo& info) {
  const char* enabled = std::getenv("POCL_KERNEL_CACHE");
  return info.driver.starts_with("Portable Computing Language") &&
         (enabled == nullptr || *enabled == '1');
}

/// Null if the driver no longer takes the binary.
Program from_binary(cl_context context, cl_device_id device, std::string_view binary,
                    const std::string& options) {
  if (binary.empty()) return nullptr;
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  Program program(clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr));
  const bool built = program && clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr,
                                               nullptr) == CL_SUCCESS;
  return built ? std::move(program) : nullptr;
}

Program from_source(cl_context context, cl_device_id device, std::string_view name,
                    const std::string& source, const std::string& options) {
  const char* text = source.c_str();
  auto program =
      create<Program>("reading kernels", clCreateProgramWithSource, context, 1, &text, nullptr);
  const cl_int status =
      clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail(ErrorCode::device, "opencl: module {} did not compile:\n{}", name,
         query_text(clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "compiling kernels");
  return program;
}

/// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  std::size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, '\0');
  char* bytes = binary.data();
  const cl_int status =
      clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr);
  return status == CL_SUCCESS ? binary : std::string();
}

}  // namespace

Program build_program(cl_context context, cl_device_id device, const DeviceInfo& info,
                      const Module& module) {
  const std::string source = split_pointer_parameters(module.opencl_source);
  const std::string options = build_options(device);
  if (driver_keeps_binaries(info))
    return from_source(context, device, module.name, source, options);

  const CacheEntry cached(fmt::format("{}\n{}\n{}\n{}", info.name, info.driver, options, source));
  if (Program program = from_binary(context, device, cached.load(), options)) return program;
  Program program = from_source(context, device, module.name, source, options);
  cached.store(binary_of(program.get()));
  return program;
}

}  // namespace weft::opencl
