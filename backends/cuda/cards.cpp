#include <cublas_v2.h>

#include "weft/backends/cuda/fit.h"
#include "weft/backends/cuda/nvml.h"
#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {
namespace {

constexpr std::string_view kAsking = "asking about a card";

int driver_version() {
  int version = 0;
  check(cuDriverGetVersion(&version), "asking for the driver's version");
  return version;
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  check(cuDeviceGetAttribute(&value, attribute, device), kAsking);
  return value;
}

std::string text_of(CUdevice device, CUresult (*ask)(char*, int, CUdevice)) {
  std::array<char, 256> text{};
  check(ask(text.data(), text.size() - 1, device), kAsking);
  return text.data();
}

std::string cublas_release() {
  const auto part = [](libraryPropertyType property) {
    int value = 0;
    cublasGetProperty(property, &value);
    return value;
  };
  return fmt::format("cuBLAS {}.{}.{}", part(MAJOR_VERSION), part(MINOR_VERSION),
                     part(PATCH_LEVEL));
}

/// Those that the card's tensor cores have.
std::vector<Precision> precisions_of(int capability) {
  using enum Precision;
  if (capability >= 80) return {fp32, tf32, fp16, bf16};
  if (capability >= 70) return {fp32, fp16};
  return {fp32};
}

}  // namespace

Context::Context(int ordinal) {
  check(cuDeviceGet(&device_, ordinal), "opening the card");
  check(cuDevicePrimaryCtxRetain(&context_, device_), "opening the card");
}

int count_cards() {
  const CUresult started = cuInit(0);
  if (started != CUDA_ERROR_NO_DEVICE) check(started, "starting the driver");
  int count = 0;
  if (started == CUDA_SUCCESS) check(cuDeviceGetCount(&count), "counting cards");
  if (count == 0) fail(ErrorCode::unavailable, "NVIDIA's driver found no card");
  // Within a major release, an older driver runs what a newer toolkit built.
  if (driver_version() / 1000 < CUDA_VERSION / 1000) {
    fail(ErrorCode::unavailable, "the driver runs {} at most, and Weft was built with {}",
         cuda_release(driver_version()), cuda_release(CUDA_VERSION));
  }
  return count;
}

Card describe_card(int ordinal) {
  CUdevice device = 0;
  check(cuDeviceGet(&device, ordinal), kAsking);
  std::size_t memory = 0;
  check(cuDeviceTotalMem(&memory, device), kAsking);
  const int capability = attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  Card card{.architecture = fmt::format("sm_{}", capability),
            .pci_address = text_of(device, cuDeviceGetPCIBusId),
            .has_blas = true,
            .has_epilogues = true,
            .has_graphs = true};
  card.info.name = text_of(device, cuDeviceGetName);
  card.info.driver = fmt::format("{} ({})", nvidia_driver_name(), cuda_release(driver_version()));
  card.info.libraries = cuda_release(CUDA_VERSION) + ", " + cublas_release();
  card.info.gemm = cublas_release();
  card.info.memory_bytes = memory;
  card.info.compute_units = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  card.info.precisions = precisions_of(capability);
  constexpr std::array kBuilt{WEFT_CUDA_ARCHITECTURE_LIST};
  card.shortcoming = cuda_shortcoming(capability, driver_version(), CUDA_VERSION, kBuilt);
  return card;
}

const void* image_for(const Card&, const Module& module) {
  if (module.cuda_fatbin.empty()) {
    fail(ErrorCode::unavailable, "cuda: module {} has no CUDA form: build it with -DWEFT_CUDA=ON",
         module.name);
  }
  return module.cuda_fatbin.data();
}

}  // namespace weft::gpu
