#include "weft/backends/cuda/blas_calls.h"
#include "weft/backends/cuda/fit.h"
#include "weft/backends/gpu/sensors.h"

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

/// A GH200's memory is a NUMA node, in which Linux may cache files too.
std::string meminfo_of(CUdevice device) {
  if (attribute_of(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0) return kHostMeminfo;
#if CUDA_VERSION >= 12020
  if (driver_version() >= 12020 &&
      attribute_of(device, CU_DEVICE_ATTRIBUTE_NUMA_CONFIG) == CU_DEVICE_NUMA_CONFIG_NUMA_NODE) {
    return fmt::format("/sys/devices/system/node/node{}/meminfo",
                       attribute_of(device, CU_DEVICE_ATTRIBUTE_NUMA_ID));
  }
#endif
  return {};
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
            .meminfo = meminfo_of(device),
            .has_graphs = true};
  card.info.name = text_of(device, cuDeviceGetName);
  card.info.driver = fmt::format("{} ({})", nvidia_driver_name(), cuda_release(driver_version()));
  card.info.libraries = cuda_release(CUDA_VERSION);
  card.info.is_integrated = card.meminfo == kHostMeminfo;
  card.info.memory_bytes = memory;
  card.info.compute_units = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  using enum Precision;
  if (capability >= 70) card.info.precisions = {fp32, fp16};
  if (capability >= 80) card.info.precisions = {fp32, tf32, fp16, bf16};
  describe_cublas(card, capability);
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

void read_sensors(const Card& card, DeviceStatus& status) { read_nvml(card.pci_address, status); }

}  // namespace weft::gpu
