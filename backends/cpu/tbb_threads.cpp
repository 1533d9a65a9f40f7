#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <array>
#include <atomic>
#include <optional>

#include "weft/runtime/fail.h"
#include "weft/runtime/threads.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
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
  explicit TbbThreads(u32 count) : count_(count), arena_(static_cast<int>(count)) {
    if (static_cast<int>(count) > tbb::info::default_concurrency()) {
      oversubscription_.emplace(tbb::global_control::max_allowed_parallelism, count);
    }
  }

  u32 count() const override { return count_; }

  void run(u64 tasks, FunctionRef<void(u64)> task) override {
    const u64 shares = std::min<u64>(count_, tasks);
    if (shares <= 1) {
      const FlushDenormals flush;
      for (u64 index = 0; index < tasks; ++index) task(index);
      return;
    }
    arena_.execute([&] {
      tbb::parallel_for(
          tbb::blocked_range<u64>(0, tasks, 1),
          [&](const tbb::blocked_range<u64>& range) {
            const FlushDenormals flush;
            for (u64 index = range.begin(); index < range.end(); ++index) task(index);
          },
          tbb::simple_partitioner());
    });
  }

 private:
  u32 count_;
  std::optional<tbb::global_control> oversubscription_;
  tbb::task_arena arena_;
};

}  // namespace

std::shared_ptr<Threads> make_threads(u32 count) {
  constexpr u32 kMostThreads = 1024;
  require(count <= kMostThreads, "threads: {} is more than the limit of {}", count, kMostThreads);
  return std::make_shared<TbbThreads>(count > 0 ? count : tbb::info::default_concurrency());
}

}  // namespace weft
