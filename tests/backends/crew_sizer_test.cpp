#include "weft/backends/cpu/crew_sizer.h"

#include "weft/tests/support.h"

namespace weft::test {
namespace {

/// Feeds the sizer made-up times, and returns their mean over that of the best size.
double slowdown(cpu::CrewSizer& sizer, const std::function<double(u32)>& seconds, u32 best) {
  constexpr u64 kSteps = 50'000;
  double total = 0;
  for (u64 step = 0; step < kSteps; ++step) {
    const double taken = seconds(sizer.size());
    total += taken;
    sizer.observe(taken);
  }
  return total / kSteps / seconds(best);
}

}  // namespace

TEST_CASE("the crew follows the fastest size, and its trials cost little") {
  const auto near_cores = [](u32 size) { return 400e-6 / size; };
  const auto far_cores = [](u32 size) { return 400e-6 / size + 300e-6 * (size - 1); };
  cpu::CrewSizer two(2);
  CHECK(slowdown(two, near_cores, 2) < 1.02);
  CHECK(slowdown(two, far_cores, 1) < 1.02);
  CHECK(slowdown(two, near_cores, 2) < 1.05);

  cpu::CrewSizer many(64);
  const auto best_at_eight = [](u32 size) { return 640e-6 / size + 10e-6 * size; };
  CHECK(slowdown(many, best_at_eight, 8) < 1.02);
}

TEST_CASE("a long step keeps every thread") {
  cpu::CrewSizer sizer(6);
  for (int step = 0; step < 1000; ++step) {
    REQUIRE(sizer.size() == 6);
    sizer.observe(0.01);
  }
}

}  // namespace weft::test
