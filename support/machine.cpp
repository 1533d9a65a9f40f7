#include "weft/support/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <thread>

#include "weft/support/text.h"

namespace weft {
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

std::optional<u64> proc_bytes(const char* path, std::string_view name) {
  const std::string kibibytes = proc_field(path, name);
  if (kibibytes.empty()) return std::nullopt;
  return std::strtoull(kibibytes.c_str(), nullptr, 10) * 1024;
}

std::optional<u64> meminfo_bytes(std::string_view name) {
  return proc_bytes("/proc/meminfo", name);
}

/// `used` names the line of /proc/self/status that counts against the limit.
u64 room_under(decltype(RLIMIT_AS) resource, std::string_view used) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
  return limit.rlim_cur -
         std::min<u64>(limit.rlim_cur, proc_bytes("/proc/self/status", used).value_or(0));
}

/// What the kernel could not take back from a group to make room.
u64 group_memory_in_use(const std::filesystem::path& folder) {
  const std::optional<u64> older = number_in_file(folder / "memory.usage_in_bytes");
  u64 used = older ? *older : number_in_file(folder / "memory.current").value_or(0);
  const char* const reclaimable = older ? "total_active_file total_inactive_file"
                                        : "active_file inactive_file slab_reclaimable";
  std::ifstream statistics(folder / "memory.stat");
  std::string name;
  for (u64 bytes = 0; statistics >> name >> bytes;) {
    if (is_one_of(name, reclaimable)) used -= std::min(used, bytes);
  }
  return used;
}

/// Reads the files of both versions of control groups. Where there is no limit they hold "max", -1
/// or nearly 2^63.
void tighten(GroupLimits& limits, const std::filesystem::path& folder) {
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    const u64 limit = number_in_file(folder / file).value_or(kUnlimited);
    if (limit >> 62 != 0) continue;
    limits.memory_bytes = std::min(limits.memory_bytes, limit);
    limits.free_bytes =
        std::min(limits.free_bytes, limit - std::min(limit, group_memory_in_use(folder)));
  }
  long long quota = 0;
  long long period = 0;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, ceil_div(quota, period));
}

std::optional<cpu_set_t> allowed_cores() {
  cpu_set_t cores{};
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::optional(cores) : std::nullopt;
}

}  // namespace

std::string processor_name() {
  std::string name = proc_field("/proc/cpuinfo", "model name");
  utsname system{};
  if (name.empty() && uname(&system) == 0) name = std::string(system.machine) + " processor";
  return name;
}

std::string system_name() {
  utsname system{};
  uname(&system);
  return std::string(system.sysname) + " " + system.release + " " + system.machine;
}

std::optional<double> clock_mhz() {
  const auto kilohertz = number_in_file("/sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq");
  if (kilohertz) return static_cast<double>(*kilohertz) / 1000;
  const std::string megahertz = proc_field("/proc/cpuinfo", "cpu MHz");
  if (megahertz.empty()) return std::nullopt;
  return std::strtod(megahertz.c_str(), nullptr);
}

u64 level2_bytes() { return std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L); }

GroupLimits group_limits(const std::filesystem::path& root) {
  GroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:/GROUP. Version 1 mounts each list of controllers by its name.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> parts = split_text(line, ":");
    if (parts.size() < 3) continue;
    const std::vector<std::string> controllers = split_text(parts[1], ",");
    const auto binds = [](const std::string& name) {
      return name.empty() || is_one_of(name, "memory cpu");
    };
    if (std::ranges::none_of(controllers, binds)) continue;
    // The mount's name may list them in another order than the kernel does.
    std::filesystem::path mount = root / "sys/fs/cgroup";
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(mount, absent)) {
      if (std::ranges::is_permutation(split_text(entry.path().filename().string(), ","),
                                      controllers))
        mount = entry.path();
    }
    const std::filesystem::path own = line.substr(line.find(":/") + 1);
    for (auto group = own.relative_path();; group = group.parent_path()) {
      tighten(limits, mount / group);
      if (group.empty()) break;
    }
  }
  return limits;
}

u64 memory_limit() {
  const auto installed = static_cast<u64>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(installed, group_limits().memory_bytes);
}

u64 available_memory() {
  return std::min({memory_limit(), group_limits().free_bytes, room_under(RLIMIT_DATA, "VmData"),
                   meminfo_bytes("MemAvailable").value_or(kUnlimited)});
}

u64 memory_with_swap() {
  // This is asked for each large buffer, and most processes have no group's files to read.
  static const bool is_limited = group_limits().memory_bytes != kUnlimited;
  const std::optional<u64> available = meminfo_bytes("MemAvailable");
  const u64 swap = meminfo_bytes("SwapFree").value_or(0);
  const u64 in_machine = available ? *available + swap : kUnlimited;
  return is_limited ? std::min(in_machine, group_limits().free_bytes) : in_machine;
}

std::optional<u64> address_room() {
  const u64 room = std::min(room_under(RLIMIT_AS, "VmSize"), room_under(RLIMIT_DATA, "VmData"));
  return room == kUnlimited ? std::nullopt : std::optional(room);
}

u32 installed_cores() { return std::max(std::thread::hardware_concurrency(), 1U); }

std::string core_mask() {
  const cpu_set_t cores = allowed_cores().value_or(cpu_set_t{});
  return {reinterpret_cast<const char*>(&cores), sizeof cores};
}

u32 usable_cores() {
  // Read once, since a thread that moves between cores narrows its own mask for a moment.
  static const u32 count = [] {
    const std::optional<cpu_set_t> cores = allowed_cores();
    const u64 allowed = cores ? CPU_COUNT(&*cores) : installed_cores();
    return static_cast<u32>(std::min(allowed, group_limits().cores));
  }();
  return count;
}

}  // namespace weft
