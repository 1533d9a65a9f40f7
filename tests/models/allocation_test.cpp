#include <atomic>
#include <cstdlib>
#include <new>
#include <numeric>

#include "weft/backends/cpu/sanitizer.h"
#include "weft/models/selftest/toy_task.h"
#include "weft/tests/backends.h"

namespace {
std::atomic<weft::u64> allocations{0};
}

// AddressSanitizer pairs its own new and delete, so it keeps them.
#if !WEFT_ADDRESS_SANITIZER
void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace weft::test {

TEST_CASE("a training step allocates nothing") {
  const auto device = open_device("cpu", {.threads = 1});
  const ToyTask task(Task::binary, 300);
  std::vector<u64> rows(100);
  for (const std::string& name : architecture_names()) {
    const Network network = task.network(name, 0.1F);
    const u64 at_start = allocations;
    Learner learner(*device, network, Weights(*device, network), task.data,
                    {.optimizer = {.clip_norm = 1}, .batch_size = rows.size(), .id_dropout = 1});
    const auto take_steps = [&] {
      for (u64 step = 0; step < 3; ++step) {
        std::iota(rows.begin(), rows.end(), step * rows.size());
        learner.step(step, rows);
      }
      return allocations.load();
    };
    const u64 warm = take_steps();
    const u64 later = take_steps();
    INFO(name);
    CHECK(warm > at_start);
    CHECK(later == warm);
  }
}

}  // namespace weft::test
#endif
