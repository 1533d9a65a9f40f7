#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/bench/results/result.h"
#include "weft/runtime/device.h"

// What the machine says of a run, beside its time. A `root` is the folder that holds proc/ and
// sys/.
namespace weft::bench {

/// The host's running totals, in seconds but for the last.
struct HostCounters {
  double clock = 0;
  double running = 0;  ///< This process's threads on a core,
  double waiting = 0;  ///< and ready to run without one.
  double stolen = 0;   ///< What a hypervisor kept from the mean core.
  double idle = 0;     ///< Of the mean core.
  u64 throttlings = 0;
};

HostCounters read_host_counters(const std::filesystem::path& root = "/");

/// The start of the random id that Linux draws when it starts, or nothing.
std::string boot_id();

/// What else went on during a round.
struct Disturbance {
  double cpu_share = 1;  ///< Of the CPU time that the round's threads were ready to use.
  double steal_share = 0;
  bool throttled = false;
  bool card_shared = false;

  /// Empty for a clean round.
  std::string cause() const;
};

/// `never_sleeps` says that one thread was ready to run throughout.
Disturbance host_disturbance(const HostCounters& before, const HostCounters& after, u32 cores,
                             bool never_sleeps);

/// Adds up what a card, or else the processor's packages, used between readings.
class EnergyMeter {
 public:
  explicit EnergyMeter(bool of_card, const std::filesystem::path& root = "/");

  static bool can_read(const Device& device);

  void read(const DeviceStatus& status, double clock);
  /// Empty where nothing can be read.
  const std::string& source() const { return source_; }
  /// Absent also if the counter never moved, as in some virtual machines.
  Figure joules() const { return joules_ > 0 && !source_.empty() ? joules_ : Figure(); }

 private:
  struct Package {
    std::filesystem::path folder;
    double microjoules = 0;
  };

  bool of_card_;
  std::vector<Package> packages_;
  std::optional<DeviceStatus> last_;
  double last_clock_ = 0;
  double joules_ = 0;
  std::string source_;
};

}  // namespace weft::bench
