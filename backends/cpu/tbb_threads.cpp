#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "weft/backends/cpu/crew.h"
#include "weft/backends/cpu/crew_sizer.h"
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

class TbbThreads final : public Threads {
 public:
  explicit TbbThreads(u32 count)
      : count_(count), crew_(std::make_shared<cpu::Crew>(count)), arena_(static_cast<int>(count)) {
    if (static_cast<int>(count) > tbb::info::default_concurrency()) {
      oversubscription_.emplace(tbb::global_control::max_allowed_parallelism, count);
    }
#if WEFT_ADDRESS_SANITIZER
    // A helper still queued at exit holds the crew from TBB's own heap, which is not scanned.
    __lsan_ignore_object(crew_.get());
#endif
  }

  u32 count() const override { return count_; }

  void run(u64 tasks, FunctionRef<void(u64)> task) override {
    const FlushDenormals flush;
    // A nested or concurrent loop finds the crew taken, and the cores busy, so it runs alone.
    if (count_ == 1 || tasks <= 1 || tasks >> 32 != 0 ||
        crew_->leading.exchange(true, std::memory_order_acquire)) {
      for (u64 index = 0; index < tasks; ++index) task(index);
      return;
    }
    const auto resign = [](cpu::Crew* crew) {
      crew->leading.store(false, std::memory_order_release);
    };
    const std::unique_ptr<cpu::Crew, decltype(resign)> lease(crew_.get(), resign);
    crew_->lead(tasks, cpu::crew_limit, task, [&](u32 member) {
      arena_.enqueue([crew = crew_, member] {
        const FlushDenormals in_helper;
        crew->help(member);
      });
    });
  }

 private:
  u32 count_;
  std::shared_ptr<cpu::Crew> crew_;
  std::optional<tbb::global_control> oversubscription_;
  tbb::task_arena arena_;
};

}  // namespace

std::shared_ptr<Threads> make_threads(u32 count) {
  constexpr u32 kMostThreads = 1024;
  require(count <= kMostThreads, "threads: {} is more than the limit of {}", count, kMostThreads);
  return std::make_shared<TbbThreads>(count > 0 ? count : usable_cores());
}

}  // namespace weft
