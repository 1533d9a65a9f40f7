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
  for (const char* listed : {"3:cpu,cpuacct:/\n", "3:cpuacct,cpu:/\n"}) {
    for (const std::string mount : {"sys/fs/cgroup/cpu,cpuacct/", "sys/fs/cgroup/cpuacct,cpu/"}) {
      CHECK(limits_with({{"proc/self/cgroup", listed},
                         {mount + "cpu.cfs_quota_us", "400000\n"},
                         {mount + "cpu.cfs_period_us", "100000\n"}})
                .cores == 4);
    }
  }
  CHECK(limits_with({{"proc/self/cgroup", "0::/\n"},
                     {"sys/fs/cgroup/memory.max", "1000\n"},
                     {"sys/fs/cgroup/memory.high", "800\n"}})
            .free_bytes == 800);
  CHECK(limits_with({}).cores == GroupLimits().cores);
}

TEST_CASE("a group's memory is free but for what it uses, and its cache of files is not use") {
  CHECK(
      limits_with({{"proc/self/cgroup", "0::/mine\n"},
                   {"sys/fs/cgroup/memory.max", "1000\n"},
                   {"sys/fs/cgroup/memory.current", "900\n"},
                   {"sys/fs/cgroup/memory.stat", "anon 600\nactive_file 100\ninactive_file 200\n"},
                   {"sys/fs/cgroup/mine/memory.max", "700\n"},
                   {"sys/fs/cgroup/mine/memory.current", "50\n"}})
          .free_bytes == 400);
  CHECK(limits_with(
            {{"proc/self/cgroup", "4:memory:/\n"},
             {"sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"},
             {"sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n"},
             {"sys/fs/cgroup/memory/memory.stat", "inactive_file 9\ntotal_inactive_file 50\n"}})
            .free_bytes == 150);
}

}  // namespace
}  // namespace weft
