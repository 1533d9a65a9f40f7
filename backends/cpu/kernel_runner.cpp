#include "weft/backends/cpu/kernel_runner.h"

#include <sys/mman.h>

#include <array>
#include <memory>

#include "weft/backends/cpu/fiber.h"
#include "weft/runtime/host_kernel.h"
#include "weft/support/fail.h"

namespace weft::cpu {
namespace {

/// Runs groups on one thread. A group's first item runs on the thread's own stack. If it meets no
/// barrier the others follow in a plain loop; at each barrier it does meet, it drives the others,
/// as fibers, up to that barrier.
class GroupRunner {
 public:
  static GroupRunner& of_this_thread() {
    thread_local GroupRunner runner;
    return runner;
  }

  void run(const KernelEntry& kernel, const Argument* arguments, Grid grid, u64 group) {
    kernel_ = &kernel;
    arguments_ = arguments;
    on_fibers_ = false;
    HostItem item{grid, group, 0, barrier};
    kernel.run_on_host(arguments, item);
    if (on_fibers_) return advance_others(item, false);
    while (++item.local_index < grid.group_size) kernel.run_on_host(arguments, item);
  }

 private:
  /// Pages count only once touched. The odd size keeps the stacks' tops in different cache sets.
  static constexpr u64 kStackBytes = 128 * 1024 + 320;

  struct Worker {
    Fiber fiber;
    HostItem item;
    bool at_barrier = false;
  };

  struct Workers {
    Workers()
        : stacks(mmap(nullptr, kStackBytes * kMaxGroupSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
      if (stacks == MAP_FAILED) {
        fail(ErrorCode::out_of_memory, "cpu: no room for {} of stacks to run a kernel's barriers",
             format_bytes(kStackBytes * kMaxGroupSize));
      }
      madvise(stacks, kStackBytes * kMaxGroupSize, MADV_NOHUGEPAGE);
      for (u32 i = 1; i < kMaxGroupSize; ++i) {
        std::byte* stack = static_cast<std::byte*>(stacks) + i * kStackBytes;
        each[i].fiber.reset({stack, kStackBytes}, serve, &each[i]);
      }
    }
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;
    ~Workers() { munmap(stacks, kStackBytes * kMaxGroupSize); }

    void* stacks;
    std::array<Worker, kMaxGroupSize> each;
  };

  [[noreturn]] static void serve(void* argument) {
    Worker& worker = *static_cast<Worker*>(argument);
    const GroupRunner& runner = of_this_thread();
    for (;;) {
      runner.kernel_->run_on_host(runner.arguments_, worker.item);
      worker.at_barrier = false;
      worker.fiber.pause();
    }
  }

  static void barrier(const HostItem& item) {
    GroupRunner& runner = of_this_thread();
    if (item.local_index == 0) return runner.advance_others(item, true);
    if (!runner.on_fibers_) runner.diverged(item);
    Worker& worker = runner.workers_->each[item.local_index];
    worker.at_barrier = true;
    worker.fiber.pause();
  }

  /// Runs every item but the first up to its next barrier, or to its end.
  void advance_others(const HostItem& first, bool to_barrier) {
    if (!workers_) workers_ = std::make_unique<Workers>();
    on_fibers_ = true;
    for (u32 i = 1; i < first.grid.group_size; ++i) {
      Worker& worker = workers_->each[i];
      worker.item = {first.grid, first.group_index, i, barrier};
      worker.fiber.resume();
      if (worker.at_barrier != to_barrier) diverged(worker.item);
    }
  }

  [[noreturn]] void diverged(HostItem item) {
    workers_.reset();  // Some are stuck in the kernel, which holds nothing to release.
    fail(ErrorCode::invalid_argument,
         "kernel {}: items 0 and {} of group {} do not reach the same barriers", kernel_->name,
         item.local_index, item.group_index);
  }

  const KernelEntry* kernel_ = nullptr;
  const Argument* arguments_ = nullptr;
  bool on_fibers_ = false;
  std::unique_ptr<Workers> workers_;
};

}  // namespace

void run_kernel(Threads& threads, const KernelEntry& kernel, Grid grid, const Argument* arguments) {
  constexpr u64 kTasksPerThread = 8;
  const u64 grain = ceil_div(grid.groups, threads.count() * kTasksPerThread);
  threads.run_ranges(grid.groups, grain, [&](u64 begin, u64 end) {
    GroupRunner& runner = GroupRunner::of_this_thread();
    for (u64 group = begin; group < end; ++group) runner.run(kernel, arguments, grid, group);
  });
}

}  // namespace weft::cpu
