#include <algorithm>

#include "weft/backends/gpu/sensors.h"
#include "weft/backends/hip/blas.h"

namespace weft::gpu {
namespace {

constexpr int kMajorVersionStep = 10'000'000;

/// Whether a list such as "gfx908,gfx90a:xnack-," has the architecture.
bool lists_architecture(std::string_view list, const std::string& architecture) {
  return list.find(architecture + ",") != list.npos || list.find(architecture + ":") != list.npos;
}

}  // namespace

int count_cards() {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  // With no card, some releases say the one and some the other.
  if (status != hipErrorNoDevice && status != hipErrorInvalidDevice)
    check(status, "counting cards");
  if (status != hipSuccess || count == 0) fail(ErrorCode::unavailable, "HIP found no AMD card");
  return count;
}

Card describe_card(int ordinal) {
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, ordinal), "asking about a card");
  std::array<char, 64> pci_address{};
  check(hipDeviceGetPCIBusId(pci_address.data(), pci_address.size() - 1, ordinal),
        "asking about a card");
  int version = 0;
  check(hipRuntimeGetVersion(&version), "asking for HIP's version");

  const std::string_view target = properties.gcnArchName;  // Such as "gfx90a:sramecc+:xnack-".
  // In ROCm 5 graphs are in beta, and rocBLAS is not safe to capture.
  Card card{.architecture = std::string(target.substr(0, target.find(':'))),
            .pci_address = pci_address.data(),
            .meminfo = properties.integrated != 0 ? kHostMeminfo : "",
            .has_graphs = version / kMajorVersionStep >= 6};
  card.info.name = properties.name[0] != '\0' ? properties.name : "AMD " + card.architecture;
  card.info.driver = fmt::format("HIP {}.{}", version / kMajorVersionStep, version / 100'000 % 100);
  card.info.libraries = fmt::format("HIP {}.{}", HIP_VERSION_MAJOR, HIP_VERSION_MINOR);
  card.info.is_integrated = properties.integrated != 0;
  card.info.memory_bytes = properties.totalGlobalMem;
  card.info.compute_units = properties.multiProcessorCount;
  card.info.precisions = {Precision::fp32, Precision::fp16, Precision::bf16};
  describe_blas(card);
  if (!lists_architecture(WEFT_HIP_ARCHITECTURE_LIST, card.architecture)) {
    card.shortcoming = fmt::format(
        "is {0}, which this build lacks: build with -DWEFT_HIP_ARCHITECTURES={0}, or use opencl",
        card.architecture);
  }
  return card;
}

// ROCm 5 aborts the process on a bundle that has no code for the card. A compressed bundle hides
// its targets' names, but only later releases read one, and they return an error.
const void* image_for(const Card& card, const Module& module) {
  if (!module.hip_code_object.starts_with("CCOB") &&
      module.hip_code_object.find("amdhsa--" + card.architecture) == std::string_view::npos) {
    fail(ErrorCode::unavailable,
         "hip: module {0} has no code for {1}: build it with -DWEFT_HIP=ON "
         "-DWEFT_HIP_ARCHITECTURES={1}",
         module.name, card.architecture);
  }
  return module.hip_code_object.data();
}

void read_sensors(const Card& card, DeviceStatus& status) { read_hwmon(card.pci_address, status); }

}  // namespace weft::gpu
