#include "weft/runtime/threads.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "weft/runtime/profiler.h"
#include "weft/tests/support.h"

namespace weft::test {
namespace {

/// Whether as many tasks as the pool has threads run at one moment.
bool all_threads_work(Threads& threads) {
  std::atomic<u32> arrived = 0;
  std::atomic<bool> met = true;
  const double deadline = now_seconds() + 20;
  threads.run(threads.count(), [&](u64) {
    for (++arrived; arrived < threads.count() && met; std::this_thread::yield()) {
      if (now_seconds() > deadline) met = false;
    }
  });
  return met;
}

bool holds_in_child(FunctionRef<bool()> check) {
  const pid_t child = fork();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

TEST_CASE("a child of fork gets its threads back") {
  auto threads = make_threads(3);
  REQUIRE(all_threads_work(*threads));
  CHECK(holds_in_child([&] { return all_threads_work(*threads); }));
  CHECK(holds_in_child([&] {
    threads = make_threads(2);
    return threads->count() == 2 && all_threads_work(*threads);
  }));
  CHECK(all_threads_work(*threads));
}

TEST_CASE("a pool shrinks to the threads that a limit on memory leaves room for") {
  CHECK(holds_in_child([] {
    u64 pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const u64 bytes = pages * sysconf(_SC_PAGESIZE) + (u64{400} << 20);
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    const auto threads = make_threads(200);
    return threads->count() > 1 && threads->count() < 200 && all_threads_work(*threads);
  }));
}

}  // namespace weft::test
