#include "weft/bench/profile/profile.h"

#include "weft/bench/request.h"
#include "weft/tests/support.h"

namespace weft::bench {
namespace {

constexpr u64 kMiB = 1 << 20;

/// Two cores of a server with slow memory.
const Ceilings kServer{
    .arithmetic = {"FMA peak", 404e9},
    .launch_seconds = 5e-6,
    .round_trip_seconds = 1e-5,
    .levels = {{"L2", 150e9, 2 * kMiB}, {"L3", 40e9, 24 * kMiB}, {"memory", 15e9}}};

/// Of one step.
Profile profile_of(const OpTotal& op, u64 memory_bytes, const Ceilings& ceilings = kServer) {
  return analyse({op}, {1, 32, memory_bytes}, ceilings);
}

Result profiled_case(const Case& spec, Trace* trace = nullptr) {
  const Plan plan{.cases = {spec}, .timing = {.runs = 1, .steps = 1}, .profile = true};
  return run_plan(plan, {"cpu:0"}, {.trace = trace}).results.at(0);
}

TEST_CASE("each verdict changes with the one thing that it blames") {
  const OpTotal lookup{"embedding lookup", "compute", 1, 1e-3, 0, 6e6};
  CHECK_CONTAINS(profile_of(lookup, 1024 * kMiB).verdict,
                 "40% of the measured bandwidth; faster memory");
  CHECK_CONTAINS(profile_of(lookup, 16 * kMiB).verdict, "cache-bound");
  OpTotal stalled = lookup;
  stalled.seconds = 1e-2;
  CHECK_CONTAINS(profile_of(stalled, 1024 * kMiB).verdict, "more bandwidth would help little");
  OpTotal of_hot_rows = lookup;
  of_hot_rows.seconds = 2e-4;
  CHECK(profile_of(of_hot_rows, 1024 * kMiB).ops[0].limit == "L3");

  const OpTotal product{"matmul", "compute", 1, 1e-2, 2.02e9, 60e6};
  CHECK_CONTAINS(profile_of(product, 1024 * kMiB).verdict, "50% of the FMA peak; faster cores");
  Ceilings matrix_units = kServer;
  matrix_units.arithmetic = {"bf16 peak", 4e12};
  CHECK_CONTAINS(profile_of(product, 1024 * kMiB, matrix_units).verdict, "memory-bound");

  CHECK_CONTAINS(profile_of({"matmul", "compute", 1, 1.1e-5, 1e5, 1e3}, kMiB).verdict,
                 "launch-bound: at batch 32");
  CHECK_CONTAINS(profile_of({"matmul", "compute", 1, 1e-3, 1e8, 1e6}, kMiB).verdict,
                 "compute-bound");
  CHECK_CONTAINS(profile_of({"matmul", "compute", 1, 1e-3, 1e5, 1e3}, kMiB).verdict,
                 "latency-bound");
  for (const std::string activity : {"input", "transfer"}) {
    const auto verdict = [&](double seconds) {
      return analyse({product, {"rows", activity, 1, seconds}}, {1, 32, kMiB}, kServer).verdict;
    };
    CHECK_CONTAINS(verdict(2e-2), activity + "-bound");
    CHECK_CONTAINS(verdict(2e-3), "compute-bound");
  }
}

TEST_CASE("no op is shown above its ceiling") {
  const Profile profile = profile_of({"matmul", "compute", 1, 1e-3, 2e9, 1e6}, kMiB);
  CHECK(profile_table(profile).rows.at(0).back() == "*");
  CHECK_CONTAINS(profile_text(profile), "skips zeros");
  CHECK(profile.verdict.find("of the FMA peak") == std::string::npos);
}

TEST_CASE("wide's first layer is limited by arithmetic, even where memory is slow") {
  Trace trace;
  const Result result = profiled_case({.batch_size = 1024, .samples = 2048, .threads = 1}, &trace);
  const Profile measured = result.profile.value();
  double total = 0;
  for (const auto& [name, share] : named_shares(measured)) total += share;
  CHECK(total == doctest::Approx(1));
  CHECK(measured.ceilings.front().name == "FMA peak");
  CHECK(measured.ceilings.back().name == "memory");
  CHECK_CONTAINS(trace_json(trace), R"({"name":"shuffle","cat":"input","ph":"X")");

  // Its real counts, at the rate that such a server reached.
  int halves = 0;
  for (OpTotal op : measured.ops) {
    if (!op.name.starts_with("embedding project")) continue;
    ++halves;
    op.seconds = op.flops / 165e9;
    CHECK_CONTAINS(profile_of(op, result.peak_memory_bytes).verdict, "compute-bound");
  }
  CHECK(halves == 2);
}

}  // namespace
}  // namespace weft::bench
