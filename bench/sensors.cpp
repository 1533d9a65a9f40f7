#include "weft/bench/sensors.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <utility>

#include "weft/runtime/profiler.h"
#include "weft/support/units.h"

namespace weft::bench {
namespace {

/// A round that lost more of its time than this is disturbed.
constexpr double kTolerableLoss = 0.03;

/// One of the file's first words, counted from 0, as a number.
Figure figure_in(const std::filesystem::path& path, int place = 0) {
  std::ifstream file(path);
  for (std::string skipped; place > 0; --place) file >> skipped;
  double value = 0;
  return file >> value ? value : Figure();
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code absent;
  return {std::filesystem::directory_iterator(folder, absent), {}};
}

double online_cores() { return static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)); }

double tick_of_mean_core() {
  return 1 / (static_cast<double>(sysconf(_SC_CLK_TCK)) * online_cores());
}

}  // namespace

HostCounters read_host_counters(const std::filesystem::path& root) {
  HostCounters counters{
      .stolen = figure_in(root / "proc/stat", 8).value_or(0) * tick_of_mean_core(),
      .idle = figure_in(root / "proc/stat", 4).value_or(0) * tick_of_mean_core(),
      .throttlings = static_cast<u64>(
          figure_in(root / "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count")
              .value_or(0))};
  for (const std::filesystem::path& thread : entries_of(root / "proc/self/task"))
    counters.waiting += figure_in(thread / "schedstat", 1).value_or(0) / 1e9;
  timespec running{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &running);
  counters.running = running.tv_sec + running.tv_nsec / 1e9;
  counters.clock = now_seconds();
  return counters;
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id.substr(0, 8);
}

std::string Disturbance::cause() const {
  if (card_shared) return "another process was using the card";
  if (throttled) return "the device was throttled";
  if (steal_share > kTolerableLoss)
    return "the hypervisor took " + as_percent(steal_share) + " of the CPU time";
  if (cpu_share < 1 - kTolerableLoss)
    return "other work left it " + as_percent(cpu_share) + " of the CPU time that it needed";
  return "";
}

Disturbance host_disturbance(const HostCounters& before, const HostCounters& after, u32 cores,
                             bool never_sleeps) {
  const double elapsed = after.clock - before.clock;
  const double got = after.running - before.running;
  // Threads that outnumber the cores wait for each other, which is no disturbance.
  const double needed =
      std::clamp(got + after.waiting - before.waiting, never_sleeps ? elapsed : 0, cores * elapsed);
  double lost = std::max(needed - got, 0.0);
  if (!never_sleeps) {
    // A driver's threads wake on each other's cores, so no more is lost than other work took.
    const double busy = (elapsed - after.idle + before.idle - tick_of_mean_core()) * online_cores();
    lost = std::clamp(busy - got, 0.0, lost);
  }
  // A card's host may need next to nothing, and then loses next to nothing.
  const double scale = std::max(needed, elapsed);
  return {
      .cpu_share = 1 - lost / scale,
      .steal_share = std::max(after.stolen - before.stolen - tick_of_mean_core(), 0.0) / elapsed,
      .throttled = after.throttlings > before.throttlings};
}

EnergyMeter::EnergyMeter(bool of_card, const std::filesystem::path& root) : of_card_(of_card) {
  if (of_card) return;
  for (const std::filesystem::path& zone : entries_of(root / "sys/class/powercap")) {
    // The other zones are parts of a package, the whole board, or a second view of a package.
    std::string name;
    std::ifstream(zone / "name") >> name;
    if (zone.filename().string().starts_with("intel-rapl:") && name.starts_with("package"))
      packages_.push_back({zone});
  }
}

bool EnergyMeter::can_read(const Device& device) {
  EnergyMeter meter(device.info().is_gpu);
  meter.read(device.status(), 0);
  return !meter.source().empty();
}

void EnergyMeter::read(const DeviceStatus& status, double clock) {
  const DeviceStatus before = last_.value_or(status);
  std::string source;
  if (of_card_ && status.energy_joules && before.energy_joules) {
    source = "the card's energy counter";
    joules_ += *status.energy_joules - *before.energy_joules;
  } else if (of_card_ && status.power_watts) {
    // A reading is an average over the moments before it.
    source = "the card's power readings";
    if (last_) joules_ += *status.power_watts * (clock - last_clock_);
  }
  for (Package& package : packages_) {
    const Figure now = figure_in(package.folder / "energy_uj");
    source = now ? "RAPL" : "";
    if (!now) break;
    double used = *now - std::exchange(package.microjoules, *now);
    if (used < 0) used += figure_in(package.folder / "max_energy_range_uj").value_or(0);
    if (last_) joules_ += used / 1e6;
  }
  // A sensor that fails part of the way leaves no figure.
  source_ = !last_ || source == source_ ? source : "";
  last_ = status;
  last_clock_ = clock;
}

}  // namespace weft::bench
