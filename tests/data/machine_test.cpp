#include "weft/support/machine.h"

#include <vector>

#include "weft/tests/support.h"

namespace weft {
namespace {

GroupLimits limits_with(const std::vector<std::pair<std::string, std::string>>& files) {
  const test::TempDir root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, text);
  }
  return group_limits(root.path(""));
}

TEST_CASE("the tightest limit of any control group above the process binds") {
  const GroupLimits unified = limits_with({{"proc/self/cgroup", "0::/jobs/mine\n"},
                                           {"sys/fs/cgroup/jobs/memory.max", "1000\n"},
                                           {"sys/fs/cgroup/jobs/cpu.max", "max 100000\n"},
                                           {"sys/fs/cgroup/jobs/mine/memory.max", "max\n"},
                                           {"sys/fs/cgroup/jobs/mine/cpu.max", "250000 100000\n"}});
  CHECK(unified.memory_bytes == 1000);
  CHECK(unified.cores == 3);

  const GroupLimits older =
      limits_with({{"proc/self/cgroup", "4:memory:/a\n3:cpu,cpuacct:/b\n"},
                   {"sys/fs/cgroup/memory/a/memory.limit_in_bytes", "2000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/b/cpu.cfs_quota_us", "-1\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/b/cpu.cfs_period_us", "100000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  CHECK(older.memory_bytes == 2000);
  CHECK(older.cores == 2);
  CHECK(limits_with({}).cores == GroupLimits().cores);
}

}  // namespace
}  // namespace weft
