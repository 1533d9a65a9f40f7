// One card at 0000:3B:00.0, behind the calls of NVML's reference.
#include <cstring>

namespace {

constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kInsufficientSize = 7;

unsigned long long card_millijoules = 0;
unsigned long long card_reasons = 0;
unsigned card_processes = 0;

}  // namespace

#pragma GCC visibility push(default)

/// With no energy, it is a card that has no counter.
void set_stand_in_card(unsigned long long millijoules, unsigned long long reasons,
                       unsigned processes) {
  card_millijoules = millijoules;
  card_reasons = reasons;
  card_processes = processes;
}

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  *device = &card_processes;
  return std::strcmp(address, "0000:3B:00.0") == 0 ? 0 : kInvalidArgument;
}

int nvmlDeviceGetClockInfo(void*, int clock, unsigned* megahertz) {
  *megahertz = clock == 1 ? 1410 : clock == 2 ? 7000 : 1;
  return 0;
}

int nvmlDeviceGetPowerUsage(void*, unsigned* milliwatts) {
  *milliwatts = 250'000;
  return 0;
}

int nvmlDeviceGetTemperature(void*, int sensor, unsigned* celsius) {
  *celsius = 83;
  return sensor == 0 ? 0 : kInvalidArgument;
}

int nvmlDeviceGetTotalEnergyConsumption(void*, unsigned long long* millijoules) {
  *millijoules = card_millijoules;
  return card_millijoules > 0 ? 0 : kNotSupported;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void*, unsigned long long* reasons) {
  *reasons = card_reasons;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void*, unsigned* count, void*) {
  const bool fits = *count >= card_processes;
  *count = card_processes;
  return fits ? 0 : kInsufficientSize;
}
}

#pragma GCC visibility pop
