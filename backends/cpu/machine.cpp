#include "weft/backends/cpu/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>

namespace weft::cpu {
namespace {

constexpr u64 kUnlimited = std::numeric_limits<u64>::max();

/// The value on the first "name: value" line of that name, or nothing.
std::string proc_field(const char* path, std::string_view name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name)) continue;
    const std::size_t value = line.find_first_not_of(": \t", name.size());
    if (value != std::string::npos) return line.substr(value);
  }
  return {};
}

std::optional<u64> number_in_file(const std::filesystem::path& path) {
  u64 number = 0;
  if (std::ifstream(path) >> number) return number;
  return std::nullopt;
}

/// A limit on any ancestor binds too.
u64 least_limit(const std::string& root, std::filesystem::path group, const char* file) {
  u64 limit = kUnlimited;
  for (;; group = group.parent_path()) {
    limit = std::min(limit, number_in_file(root / group / file).value_or(kUnlimited));
    if (group.empty()) return limit;
  }
}

u64 cgroup_limit() {
  u64 limit = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const auto group = std::filesystem::path(line.substr(line.find(":/") + 1)).relative_path();
    if (line.starts_with("0::")) {
      limit = std::min(limit, least_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      limit = std::min(limit, least_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

}  // namespace

std::string processor_name() {
  std::string name = proc_field("/proc/cpuinfo", "model name");
  utsname system{};
  if (name.empty() && uname(&system) == 0) name = std::string(system.machine) + " processor";
  return name;
}

std::optional<double> clock_mhz() {
  const auto kilohertz = number_in_file("/sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq");
  if (kilohertz) return static_cast<double>(*kilohertz) / 1000;
  const std::string megahertz = proc_field("/proc/cpuinfo", "cpu MHz");
  if (megahertz.empty()) return std::nullopt;
  return std::strtod(megahertz.c_str(), nullptr);
}

u64 level2_bytes() { return std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L); }

u64 memory_limit() {
  const auto installed = static_cast<u64>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(installed, cgroup_limit());
}

u64 memory_available() {
  const std::string available = proc_field("/proc/meminfo", "MemAvailable");
  if (available.empty()) return kUnlimited;
  const std::string swap = proc_field("/proc/meminfo", "SwapFree");
  const auto bytes = [](const std::string& kilobytes) {
    return std::strtoull(kilobytes.c_str(), nullptr, 10) * 1024;
  };
  return bytes(available) + bytes(swap);
}

}  // namespace weft::cpu
