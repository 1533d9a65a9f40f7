#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "weft/runtime/profiler.h"

namespace weft::cpu {

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Spins until `done`. Yielding now and then lets a thread that shares this core finish its work.
template <class Condition>
void spin_until(const Condition& done) {
  constexpr u32 kSpinsBetweenYields = 512;
  for (u32 spins = 1; !done(); ++spins) {
    if (spins % kSpinsBetweenYields == 0) std::this_thread::yield();
    relax();
  }
}

/// Whether this thread works on a loop that others share, and so runs any inner loop alone.
inline thread_local bool in_shared_loop = false;

/// A training step is a dozen parallel loops of a few microseconds each, and spawning TBB tasks for
/// each would cost as much as the work. So TBB's workers are started once, as long tasks that watch
/// their own share of each loop, and go back to the pool when no loop has come for a while.
class LoopScheduler {
 public:
  explicit LoopScheduler(u32 size) : shares_(size) {}

  /// Runs the loop on at most `most` threads, with whichever helpers are there. `start` is to have
  /// another thread call help(). Only the holder of `leading` may call this.
  void lead(u64 tasks, u32 most, FunctionRef<void(u64)> task, FunctionRef<void(u32)> start) {
    task_ = &task;
    note_core(shares_[0]);
    unfinished_.store(tasks, std::memory_order_relaxed);
    const u64 members = std::min<u64>({shares_.size(), tasks, most});
    members_.store(members, std::memory_order_relaxed);
    for (u64 member = members; member-- > 0;) {
      Share& share = shares_[member];
      share.range.store(tasks * member / members << 32 | tasks * (member + 1) / members,
                        std::memory_order_release);
      if (member > 0 && !share.started.load(std::memory_order_acquire)) {
        share.started.store(true, std::memory_order_relaxed);
        start(static_cast<u32>(member));
      }
    }
    work(0);
    spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
    if (failed_.load(std::memory_order_relaxed)) {
      failed_.store(false, std::memory_order_relaxed);
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
  }

  void help(u32 member) {
    constexpr double kIdleSeconds = 300e-6;
    Share& share = shares_[member];
    const auto has_work = [&] { return !is_empty(share.range.load(std::memory_order_relaxed)); };
    for (bool idle = false; !idle;) {
      const double now = now_seconds();
      if (now > share.next_look) spread_out(share, now);
      const double deadline = now + kIdleSeconds;
      u32 polls = 0;
      spin_until([&] {
        if (has_work()) return true;
        idle = ++polls % 64 == 0 && now_seconds() > deadline;
        return idle;
      });
      if (!idle) work(member);
    }
    share.started.store(false, std::memory_order_release);
  }

  std::atomic<bool> leading{false};

 private:
  struct alignas(128) Share {
    std::atomic<u64> range{0};  ///< The next task above the end.
    std::atomic<bool> started{false};
    std::atomic<int> core{-1};  ///< Where the member was last seen.
    double next_look = 0;
  };

  static int note_core(Share& share) {
    const int core = sched_getcpu();
    share.core.store(core, std::memory_order_relaxed);
    return core;
  }

  /// Linux may wake a helper on the core of another member, and leave them there for seconds while
  /// a core idles. The helper then moves, but stays free to run anywhere.
  void spread_out(Share& own, double now) {
    constexpr double kSecondsBetweenLooks = 0.01;
    own.next_look = now + kSecondsBetweenLooks;
    const int core = note_core(own);
    const auto shares_core = [&](const Share& other) { return other.core == core; };
    cpu_set_t allowed;
    if (core < 0 || std::none_of(shares_.data(), &own, shares_core) ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
      return;
    }
    cpu_set_t unused = allowed;
    for (const Share& other : shares_) CPU_CLR(other.core.load(), &unused);
    if (CPU_COUNT(&unused) == 0 || sched_setaffinity(0, sizeof unused, &unused) != 0) return;
    sched_setaffinity(0, sizeof allowed, &allowed);
    note_core(own);
  }

  static bool is_empty(u64 range) { return range >> 32 == (range & 0xffffffff); }

  /// Takes the member's own tasks from the front, then the others' from the back.
  void work(u64 member) {
    const bool was_in_loop = std::exchange(in_shared_loop, true);
    u64 finished = 0;
    const u64 members = std::max(members_.load(std::memory_order_relaxed), member + 1);
    for (u64 step = 0; step < members; ++step) {
      std::atomic<u64>& range = shares_[(member + step) % members].range;
      for (u64 seen = range.load(std::memory_order_relaxed); !is_empty(seen);) {
        const u64 rest = step == 0 ? seen + (u64{1} << 32) : seen - 1;
        if (!range.compare_exchange_weak(seen, rest, std::memory_order_acquire)) continue;
        run_task(step == 0 ? seen >> 32 : rest & 0xffffffff);
        ++finished;
        seen = rest;
      }
    }
    in_shared_loop = was_in_loop;
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  void run_task(u64 index) {
    try {
      if (!failed_.load(std::memory_order_relaxed)) (*task_)(index);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::vector<Share> shares_;
  const FunctionRef<void(u64)>* task_ = nullptr;
  std::atomic<u64> members_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
  alignas(128) std::atomic<u64> unfinished_{0};
};

}  // namespace weft::cpu
