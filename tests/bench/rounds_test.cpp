#include <algorithm>
#include <numbers>

#include "weft/bench/results/describe.h"
#include "weft/bench/timing.h"
#include "weft/runtime/random.h"
#include "weft/tests/support.h"

namespace weft::bench {
namespace {

/// Made-up timings: a spread of 3%, and one round in ten slowed by up to half for no visible cause.
class NoisyMachine {
 public:
  /// Other work takes a part of the core in `busy_share` of the rounds.
  explicit NoisyMachine(double busy_share) : busy_share_(busy_share) {}

  Result measure(double seconds) {
    Rounds rounds({}, {});
    while (rounds.wants_more()) {
      const double normal =
          std::sqrt(-2 * std::log(1 - draw())) * std::cos(2 * std::numbers::pi * draw());
      const double stall = draw() < 0.1 ? 1 + draw() / 2 : 1;
      const double share = draw() < busy_share_ ? 0.3 + 0.6 * draw() : 1;
      rounds.add({seconds * std::exp(0.03 * normal) * stall / share, 1, {share}});
    }
    Result result;
    rounds.report(result);
    return result;
  }

  double share_called_different(double slowdown) {
    constexpr int kPairs = 400;
    int different = 0;
    for (int pair = 0; pair < kPairs; ++pair)
      different += speed_of(measure(slowdown), measure(1)).is_difference() ? 1 : 0;
    return static_cast<double>(different) / kPairs;
  }

 private:
  double draw() { return Random(3).uniform(draws_++); }

  double busy_share_;
  u64 draws_ = 0;
};

Result after_rounds(const std::vector<double>& cpu_shares, std::size_t& taken) {
  Rounds rounds({}, {.runs = 5});
  for (taken = 0; rounds.wants_more(); ++taken)
    rounds.add({1 / cpu_shares.at(taken), 1, {cpu_shares[taken]}});
  Result result;
  rounds.report(result);
  return result;
}

TEST_CASE("a median's interval is the sign test's, and holds the true one 19 times in 20") {
  const Interval nine = median_of({9, 2, 0.1, 4, 3, 5, 6, 70, 8});
  CHECK(std::tuple(nine.low, nine.value, nine.high) == std::tuple(2.0, 5.0, 9.0));
  CHECK(median_of({1, 2, 3, 4, 5, 6}).low == 1);
  CHECK_FALSE(median_of({3}).bounded());
  CHECK_FALSE(ratio_of(median_of({3}), nine).bounded());
  CHECK(percentile({5, 1, 4, 2, 3}, 0.99) == 5);

  u64 draws = 0;
  for (const std::size_t count : {2, 3, 5, 6, 9, 20, 2000}) {
    INFO(count);
    const int tries = count > 20 ? 40 : 1000;
    int held = 0;
    for (int attempt = 0; attempt < tries; ++attempt) {
      std::vector<double> values(count);
      for (double& value : values)
        value = std::exp(Random(1).symmetric(draws, 0.1F) + Random(2).symmetric(draws, 0.1F)),
        ++draws;
      const Interval median = median_of(values);
      held += median.low <= 1 && median.high >= 1 ? 1 : 0;
    }
    CHECK(held >= (count > 20 ? 0.85 : 0.93) * tries);
  }
}

TEST_CASE("equal work is seldom called different on any machine, and 15% is found on a quiet one") {
  for (const double busy_share : {0.0, 0.3, 0.6, 1.0})
    CHECK(NoisyMachine(busy_share).share_called_different(1) <= 0.02);
  CHECK(NoisyMachine(0).share_called_different(1.15) >= 0.7);
  CHECK(NoisyMachine(1).share_called_different(20) >= 0.95);
  CHECK_FALSE(Interval{1.015, 1.014, 1.016}.is_difference());
}

TEST_CASE("disturbed rounds are repeated, and too few clean ones mark the result") {
  std::size_t taken = 0;
  const Result repeated = after_rounds({1, 0.5, 1, 0.4, 1, 1, 1}, taken);
  CHECK(taken == 7);
  CHECK(repeated.run_seconds == std::vector<double>(5, 1));
  CHECK(repeated.disturbed_runs == 2);
  CHECK_FALSE(repeated.disturbed);
  CHECK(results_notes({repeated}).at(0) == "Left out as disturbed: 2 rounds.");

  const Result busy = after_rounds(std::vector(10, 0.33), taken);
  CHECK(taken == 8);
  CHECK(busy.disturbed);
  CHECK(busy.disturbance == "other work left it 33% of the CPU time that it needed");
  CHECK(speed_of(busy, repeated).value == doctest::Approx(0.33));
  CHECK_FALSE(speed_of(busy, repeated).is_difference());
}

TEST_CASE("a change in one machine's own speed is no difference, and between two machines it is") {
  const auto on_machine = [](const std::string& boot, double seconds, double flops, double trip) {
    Rounds rounds({}, {});
    while (rounds.wants_more()) {
      rounds.add({.seconds = seconds,
                  .samples = 1,
                  .control_flops_per_second = flops,
                  .control_round_trip_seconds = trip});
    }
    Result result{.boot = boot};
    rounds.report(result);
    return result;
  };
  const auto differs = [&](const Result& later) {
    const Result earlier = on_machine("a", 1, 100, 1);
    CHECK(speed_of(later, earlier).is_difference() == speed_of(earlier, later).is_difference());
    return speed_of(later, earlier).is_difference();
  };
  CHECK(differs(on_machine("a", 1.1, 100, 1.2)));
  CHECK(differs(on_machine("a", 1, 110, 1)));
  CHECK_FALSE(differs(on_machine("a", 1.1, 92, 1)));
  CHECK_FALSE(differs(on_machine("a", 1.8, 100, 4)));
  CHECK(differs(on_machine("b", 1.1, 92, 4)));
}

TEST_CASE("the host's counters tell other work from a run's own threads") {
  const auto cause = [](HostCounters after, bool never_sleeps = true) {
    after.clock = 1;
    return host_disturbance({}, after, 2, never_sleeps).cause();
  };
  CHECK(cause({.running = 1.99, .waiting = 0.01}).empty());
  CHECK(cause({.running = 2, .waiting = 6}).empty());
  CHECK(cause({.running = 0.01, .waiting = 0.01}, false).empty());
  CHECK(cause({.running = 0.5, .waiting = 0.2, .idle = 1}, false).empty());
  CHECK_CONTAINS(cause({.running = 0.5, .waiting = 0.2}, false), "80% of the CPU time");
  CHECK_CONTAINS(cause({.running = 1.5, .waiting = 0.5}), "75% of the CPU time");
  CHECK_CONTAINS(cause({.running = 0.5}), "50% of the CPU time");
  CHECK_CONTAINS(cause({.running = 2, .stolen = 0.2}), "hypervisor");
  CHECK_CONTAINS(cause({.running = 2, .throttlings = 1}), "throttled");

  const test::TempDir root;
  const std::string throttle = "sys/devices/system/cpu/cpu0/thermal_throttle";
  for (const std::string& folder : {throttle, {"proc/self/task/7"}, {"proc/self/task/8"}})
    std::filesystem::create_directories(root.path(folder));
  root.write("proc/self/task/7/schedstat", "9000000000 2000000000 5\n");
  root.write("proc/self/task/8/schedstat", "1 500000000 5\n");
  root.write(throttle + "/package_throttle_count", "4\n");
  root.write("proc/stat", "cpu  1 2 3 4 5 6 7 0 9 10\n");
  CHECK(read_host_counters(root.path()).stolen == 0);
  root.write("proc/stat", "cpu  0 0 0 0 0 0 0 800 0 0\n");
  const HostCounters counters = read_host_counters(root.path());
  CHECK(counters.waiting == 2.5);
  CHECK(counters.stolen > 0);
  CHECK(counters.throttlings == 4);
}

TEST_CASE("RAPL's packages are added up over a wrap, and nothing is guessed without them") {
  const test::TempDir root;
  const auto set = [&](const std::string& zone, const char* name, const char* microjoules) {
    const std::string folder = "sys/class/powercap/" + zone;
    std::filesystem::create_directories(root.path(folder));
    root.write(folder + "/name", name);
    root.write(folder + "/energy_uj", microjoules);
    root.write(folder + "/max_energy_range_uj", "100000000\n");
  };
  const auto joules_over = [&](FunctionRef<void()> change) {
    EnergyMeter meter(false, root.path());
    meter.read({}, 0);
    change();
    meter.read({}, 1);
    return meter.joules();
  };
  CHECK_FALSE(joules_over([] {}));
  const auto set_others = [&](const char* microjoules) {
    set("intel-rapl:0:0", "core\n", microjoules);
    set("intel-rapl:2", "psys\n", microjoules);
    set("intel-rapl-mmio:0", "package-0\n", microjoules);
  };
  set("intel-rapl:0", "package-0\n", "98000000\n");
  set("intel-rapl:1", "package-1\n", "1000000\n");
  set_others("0\n");
  CHECK_FALSE(joules_over([] {}));
  CHECK(joules_over([&] {
          set("intel-rapl:0", "package-0\n", "3000000\n");
          set("intel-rapl:1", "package-1\n", "8000000\n");
          set_others("50000000\n");
        }) == 12);
  CHECK_FALSE(joules_over([&] { set("intel-rapl:1", "package-1\n", ""); }));
}

}  // namespace
}  // namespace weft::bench
