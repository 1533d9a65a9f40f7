// Plain threads stand in for oneTBB's here, so that ThreadSanitizer sees every hand-over.
#include "weft/backends/cpu/loop_scheduler.h"

#include <doctest/doctest.h>

#include <chrono>
#include <stdexcept>
#include <thread>

namespace weft::test {
namespace {

struct SchedulerRig {
  static constexpr u32 kSize = 4;

  void run(u64 tasks, FunctionRef<void(u64)> task, u32 most = kSize) {
    scheduler.lead(tasks, most, task, [&](u32 member) {
      ++starts[member];
      helpers[member] = std::jthread([this, member] { scheduler.help(member); });
    });
  }

  /// Runs a loop that ends only once each member is inside a task of it.
  void meet(FunctionRef<void(u64)> then) {
    std::atomic<u32> arrived = 0;
    run(kSize, [&](u64 index) {
      ++arrived;
      while (arrived < kSize) std::this_thread::yield();
      then(index);
    });
  }

  void wait_for_helpers_to_leave() {
    for (std::jthread& helper : helpers) helper = {};
  }

  cpu::LoopScheduler scheduler{kSize};
  std::vector<u32> starts = std::vector<u32>(kSize);
  std::vector<std::jthread> helpers = std::vector<std::jthread>(kSize);
};

}  // namespace

TEST_CASE_FIXTURE(SchedulerRig,
                  "the scheduler runs each task once, and loops see each other's writes") {
  std::vector<u64> sums(97);
  std::vector<u64> expected(sums.size());
  for (u64 loop = 0; loop < 3000; ++loop) {
    const u64 tasks = 1 + loop * 31 % sums.size();
    // Each element passes from thread to thread, as the loops' sizes and offsets change.
    run(
        tasks, [&](u64 task) { sums[(task + loop) % sums.size()] += loop; }, 1 + loop % kSize);
    for (u64 task = 0; task < tasks; ++task) expected[(task + loop) % sums.size()] += loop;
    // Helpers join in, even on one core, and some loops come just as they give up waiting.
    if (loop % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(loop / 8));
  }
  CHECK(sums == expected);
}

TEST_CASE_FIXTURE(SchedulerRig,
                  "every member takes its own share, leaves when idle, and comes back") {
  for (u32 round = 1; round <= 3; ++round) {
    std::vector<std::thread::id> threads(kSize);
    meet([&](u64 task) { threads[task] = std::this_thread::get_id(); });
    CHECK(threads[0] == std::this_thread::get_id());
    for (u32 member = 1; member < kSize; ++member) {
      CHECK(threads[member] == helpers[member].get_id());
      CHECK(starts[member] == round);
    }
    wait_for_helpers_to_leave();
  }
}

TEST_CASE_FIXTURE(SchedulerRig, "the leader does the shares of helpers that never come") {
  std::vector<int> runs(50);
  u32 called = 0;
  for (int loop = 0; loop < 2; ++loop) {
    scheduler.lead(
        runs.size(), 3, [&](u64 task) { ++runs[task]; }, [&](u32) { ++called; });
  }
  CHECK(runs == std::vector<int>(50, 2));
  CHECK(called == 2);
}

TEST_CASE_FIXTURE(SchedulerRig,
                  "a helper's exception reaches the leader, and the scheduler goes on") {
  CHECK_THROWS_WITH(meet([](u64 task) {
                      if (task > 0) throw std::runtime_error("from a helper");
                    }),
                    "from a helper");
  std::vector<int> runs(50);
  run(runs.size(), [&](u64 task) { ++runs[task]; });
  CHECK(runs == std::vector<int>(50, 1));
}

}  // namespace weft::test
