#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include "weft/runtime/base.h"

// The machine, and the share of it that this process is allowed.
namespace weft {

std::string processor_name();
/// "Linux 6.1.0 x86_64".
std::string system_name();
std::optional<double> clock_mhz();
/// The size of one core's second cache, or 0 if the system does not say.
u64 level2_bytes();

/// The least that this process's control group, or any above it, allows.
struct GroupLimits {
  u64 memory_bytes = ~u64{0};
  u64 cores = ~u64{0};  ///< A quota of CPU time, rounded up.
  /// What the limits leave beside the memory in use. The cache of files counts as free.
  u64 free_bytes = ~u64{0};
};

/// `root` is the folder that holds proc/ and sys/.
GroupLimits group_limits(const std::filesystem::path& root = "/");

/// The machine's memory, or the control group's limit if that is less.
u64 memory_limit();
/// The memory this process may still take without swapping, within what its group's limit and
/// `ulimit -d` leave.
u64 available_memory();
/// What the machine and the group can give now without killing a process, the machine's swap
/// included.
u64 memory_with_swap();
/// What `ulimit -v` and `ulimit -d` leave, if either is set.
std::optional<u64> address_room();

u32 installed_cores();
/// The cores that this process may run on, as the bytes of a mask.
std::string core_mask();
/// How many threads can run at once: those cores, within the control group's quota.
u32 usable_cores();

}  // namespace weft
