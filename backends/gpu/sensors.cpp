#include "weft/backends/gpu/sensors.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cctype>
#include <fstream>

namespace weft::gpu {
namespace {

/// Whether the function exists and returned NVML_SUCCESS.
template <class... Parameters>
bool call_in(void* library, const char* name, Parameters... arguments) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Parameters...)>(function)(arguments...) == 0;
}

/// It comes with the driver but is often left out of containers. Only calls that read are used.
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

void read_nvml(const std::string& pci_address, DeviceStatus& status) {
  constexpr int kSmClock = 1;
  constexpr int kMemoryClock = 2;
  constexpr int kDieSensor = 0;
  // NVML numbers cards differently from CUDA.
  void* device = nullptr;
  if (!call_in(nvml(), "nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &device)) return;
  const auto read = [&](const char* name, double scale, auto... which) -> std::optional<double> {
    unsigned value = 0;
    if (call_in(nvml(), name, device, which..., &value)) return value * scale;
    return std::nullopt;
  };
  status.core_clock_mhz = read("nvmlDeviceGetClockInfo", 1, kSmClock);
  status.memory_clock_mhz = read("nvmlDeviceGetClockInfo", 1, kMemoryClock);
  status.power_watts = read("nvmlDeviceGetPowerUsage", 1e-3);
  status.temperature_celsius = read("nvmlDeviceGetTemperature", 1, kDieSensor);
  unsigned long long wide = 0;
  if (call_in(nvml(), "nvmlDeviceGetTotalEnergyConsumption", device, &wide))
    status.energy_joules = static_cast<double>(wide) / 1000;

  // The hardware's slowdown, the driver's and the hardware's for heat, and the power brake.
  constexpr unsigned long long kThrottlings = 0x8 | 0x20 | 0x40 | 0x80;
  status.throttled =
      (call_in(nvml(), "nvmlDeviceGetCurrentClocksEventReasons", device, &wide) ||
       call_in(nvml(), "nvmlDeviceGetCurrentClocksThrottleReasons", device, &wide)) &&
      (wide & kThrottlings) != 0;
  // With no room for a list, this fails and gives the count.
  call_in(nvml(), "nvmlDeviceGetComputeRunningProcesses_v3", device, &status.processes,
          static_cast<void*>(nullptr));
}

void read_hwmon(std::string pci_address, DeviceStatus& status,
                const std::filesystem::path& devices) {
  for (char& digit : pci_address) digit = std::tolower(static_cast<unsigned char>(digit));
  std::error_code absent;
  const std::filesystem::directory_iterator monitor(devices / pci_address / "hwmon", absent);
  if (monitor == end(monitor)) return;
  const auto read = [&](const char* name, double divisor) -> std::optional<double> {
    double value = 0;
    if (std::ifstream(monitor->path() / name) >> value) return value / divisor;
    return std::nullopt;
  };
  status.core_clock_mhz = read("freq1_input", 1e6);
  status.memory_clock_mhz = read("freq2_input", 1e6);
  status.temperature_celsius = read("temp1_input", 1e3);
  status.power_watts = read("power1_average", 1e6);
  if (!status.power_watts) status.power_watts = read("power1_input", 1e6);
}

}  // namespace weft::gpu
