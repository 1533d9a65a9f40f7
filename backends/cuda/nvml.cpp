// NVML comes with the driver but is often left out of containers, so it is loaded if it is there.
// Only calls that read are used.
#include "weft/backends/cuda/nvml.h"

#include <dlfcn.h>

#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {
namespace {

/// Whether the function exists and returned NVML_SUCCESS.
template <class... Parameters>
bool call_in(void* library, const char* name, Parameters... arguments) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Parameters...)>(function)(arguments...) == 0;
}

void* nvml() {
  static void* const started = [] {
    void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    return call_in(library, "nvmlInit_v2") ? library : nullptr;
  }();
  return started;
}

}  // namespace

std::string nvidia_driver_name() {
  std::array<char, 80> version{};
  const bool known =
      call_in(nvml(), "nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()});
  return known ? fmt::format("NVIDIA {}", version.data()) : "NVIDIA";
}

void read_sensors(const Card& card, DeviceStatus& status) {
  constexpr int kSmClock = 1;
  constexpr int kMemoryClock = 2;
  // NVML numbers cards differently from CUDA.
  void* device = nullptr;
  if (!call_in(nvml(), "nvmlDeviceGetHandleByPciBusId_v2", card.pci_address.c_str(), &device))
    return;
  const auto read = [&](const char* name, double scale, auto... which) -> std::optional<double> {
    unsigned value = 0;
    if (call_in(nvml(), name, device, which..., &value)) return value * scale;
    return std::nullopt;
  };
  status.core_clock_mhz = read("nvmlDeviceGetClockInfo", 1, kSmClock);
  status.memory_clock_mhz = read("nvmlDeviceGetClockInfo", 1, kMemoryClock);
  status.power_watts = read("nvmlDeviceGetPowerUsage", 1e-3);
}

}  // namespace weft::gpu
