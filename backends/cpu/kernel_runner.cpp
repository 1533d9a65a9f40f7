#include "weft/backends/cpu/kernel_runner.h"

#include <array>
#include <boost/context/fiber.hpp>
#include <memory>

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
  using Fiber = boost::context::fiber;

  struct Worker {
    Worker() = default;
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() {
      leaves = true;
      if (own && !at_barrier) resume();
    }

    void start(u32 index) {
      // Pages count only once touched. The odd sizes keep the stacks' tops in different cache sets.
      boost::context::fixedsize_stack stack(128 * 1024 + 320 * (index % 64));
      own = Fiber(std::allocator_arg, stack, [this](Fiber&& first) {
        caller = std::move(first);
        for (const GroupRunner& runner = of_this_thread(); !leaves; pause()) {
          runner.kernel_->run_on_host(runner.arguments_, item);
          at_barrier = false;
        }
        return std::move(caller);
      });
    }
    void resume() { own = std::move(own).resume(); }
    void pause() { caller = std::move(caller).resume(); }

    Fiber caller;
    Fiber own;
    HostItem item;
    bool at_barrier = false;
    bool leaves = false;
  };
  using Workers = std::array<Worker, kMaxGroupSize>;

  static void barrier(const HostItem& item) {
    GroupRunner& runner = of_this_thread();
    if (item.local_index == 0) return runner.advance_others(item, true);
    if (!runner.on_fibers_) runner.diverged(item);
    Worker& worker = (*runner.workers_)[item.local_index];
    worker.at_barrier = true;
    worker.pause();
  }

  /// Runs every item but the first up to its next barrier, or to its end.
  void advance_others(const HostItem& first, bool to_barrier) {
    if (!workers_) workers_ = std::make_unique<Workers>();
    on_fibers_ = true;
    for (u32 i = 1; i < first.grid.group_size; ++i) {
      Worker& worker = (*workers_)[i];
      if (!worker.own) worker.start(i);
      worker.item = {first.grid, first.group_index, i, barrier};
      worker.resume();
      if (worker.at_barrier != to_barrier) diverged(worker.item);
    }
  }

  [[noreturn]] void diverged(HostItem item) {
    workers_.reset();  // Unwinds those that are stuck in the kernel.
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
