#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "weft/backends/cpu/loop_scheduler.h"
#include "weft/backends/cpu/own_helpers.h"
#include "weft/backends/cpu/sanitizer.h"
#include "weft/runtime/threads.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif
#if WEFT_ADDRESS_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

namespace weft {
namespace {

/// Denormals cost a hundred cycles each, and decaying optimiser state is full of them.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(control()) { set_control(saved_ | kFlushBits); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_control(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr u64 kFlushBits = 0x8040;
  static u64 control() { return _mm_getcsr(); }
  static void set_control(u64 bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr u64 kFlushBits = u64{1} << 24;
  static u64 control() {
    u64 bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(u64 bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr u64 kFlushBits = 0;
  static u64 control() { return 0; }
  static void set_control(u64) {}
#endif
  u64 saved_;
};

/// How many forks lie between this process and the one that made the first pool.
std::atomic<u32> fork_depth = 0;

/// A loop scheduler with its helper threads. They are oneTBB's workers, except under a limit that
/// one might fail to start in, and in a child of fork, where oneTBB waits for workers that are
/// gone.
class Pool {
 public:
  explicit Pool(u32 count)
      : count_(count), scheduler_(std::make_shared<cpu::LoopScheduler>(count)) {
#if WEFT_ADDRESS_SANITIZER
    // A helper still queued at exit holds the scheduler from TBB's own heap, which is not scanned.
    __lsan_ignore_object(scheduler_.get());
#endif
    if (count == 1) return;
    if (depth_ > 0 || !cpu::has_room_for_workers(count - 1)) {
      count_ =
          1 + own_.emplace(count - 1, [this](u32 member) { help(*scheduler_, member); }).count();
      return;
    }
    arena_.emplace(static_cast<int>(count));
    if (static_cast<int>(count) > tbb::info::default_concurrency()) {
      oversubscription_.emplace(tbb::global_control::max_allowed_parallelism, count);
    }
  }

  u32 count() const { return count_; }
  /// Then its threads are gone, and it can be neither used nor destroyed.
  bool is_inherited() const { return depth_ != fork_depth.load(std::memory_order_relaxed); }

  /// Returns false, with nothing run, if another loop has the scheduler.
  bool lead(u64 tasks, FunctionRef<void(u64)> task) {
    // Looking first keeps the line shared among threads that run their nested loops alone.
    if (count_ == 1 || scheduler_->leading.load(std::memory_order_relaxed) ||
        scheduler_->leading.exchange(true, std::memory_order_acquire)) {
      return false;
    }
    const auto resign = [](cpu::LoopScheduler* scheduler) {
      scheduler->leading.store(false, std::memory_order_release);
    };
    const std::unique_ptr<cpu::LoopScheduler, decltype(resign)> lease(scheduler_.get(), resign);
    scheduler_->lead(tasks, count_, task, [&](u32 member) {
      if (own_) own_->wake(member);
      if (arena_) arena_->enqueue([scheduler = scheduler_, member] { help(*scheduler, member); });
    });
    return true;
  }

 private:
  static void help(cpu::LoopScheduler& scheduler, u32 member) {
    const FlushDenormals flush;
    scheduler.help(member);
  }

  u32 count_;
  u32 depth_ = fork_depth;
  std::shared_ptr<cpu::LoopScheduler> scheduler_;
  std::optional<cpu::OwnHelpers> own_;
  std::optional<tbb::global_control> oversubscription_;
  std::optional<tbb::task_arena> arena_;
};

class TbbThreads final : public Threads {
 public:
  explicit TbbThreads(u32 count) : pool_(new Pool(count)), count_(pool_.load()->count()) {}
  TbbThreads(const TbbThreads&) = delete;
  TbbThreads& operator=(const TbbThreads&) = delete;
  ~TbbThreads() override {
    if (!pool_.load()->is_inherited()) delete pool_.load();
  }

  u32 count() const override { return count_; }
  u32 at_hand() const override { return cpu::in_shared_loop ? 1 : count_; }

  void run(u64 tasks, FunctionRef<void(u64)> task) override {
    const FlushDenormals flush;
    // A nested or concurrent loop finds the scheduler taken, and the cores busy, so it runs alone.
    if (count_ > 1 && tasks > 1 && tasks >> 32 == 0 && pool().lead(tasks, task)) return;
    for (u64 index = 0; index < tasks; ++index) task(index);
  }

 private:
  Pool& pool() {
    Pool* pool = pool_.load(std::memory_order_acquire);
    if (!pool->is_inherited()) return *pool;
    auto fresh = std::make_unique<Pool>(count_);
    return pool_.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  std::atomic<Pool*> pool_;
  u32 count_;
};

}  // namespace

std::shared_ptr<Threads> make_threads(u32 count) {
  constexpr u32 kMostThreads = 1024;
  require(count <= kMostThreads, "threads: {} is more than the limit of {}", count, kMostThreads);
  [[maybe_unused]] static const int counts_forks =
      pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });
  return std::make_shared<TbbThreads>(count > 0 ? count : usable_cores());
}

}  // namespace weft
