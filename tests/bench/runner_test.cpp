#include <algorithm>
#include <cmath>
#include <set>

#include "weft/bench/request.h"
#include "weft/bench/results/files.h"
#include "weft/bench/results/statistics.h"
#include "weft/tests/ops/devices.h"

namespace weft::bench {
namespace {

Request brief_request(const std::vector<std::pair<std::string, std::string>>& flags) {
  Request request{.backends = {"cpu"}, .runs = 1, .steps = 2};
  request.set("threads", "1");
  for (const auto& [name, value] : flags) request.set(name, value);
  return request;
}

/// Small enough for the dialect kernels on the host.
Plan tiny_plan() {
  Workload tiny = built_in_workload("wide");
  tiny.name = "tiny";
  tiny.architecture = {.name = "mlp", .embedding_sizes = {6}, .hidden = {12}};
  tiny.recipe = {.rows = 200, .table_rows = {50, 7}, .numbers = 2};
  return {.cases = {{.workload = "tiny", .batch_size = 40, .threads = 1}},
          .timing = {.runs = 1, .steps = 1},
          .own = tiny};
}

void check_verified(const ResultFile& file, std::size_t count) {
  CHECK(file.complete);
  REQUIRE(file.results.size() == count);
  for (const Result& result : file.results) {
    INFO(describe(result.spec) << ": " << result.message);
    CHECK(result.timed());
  }
}

TEST_CASE("every workload and op verifies, in each mode") {
  const ResultFile file = run_benchmark(brief_request({{"workload", "wide,dlrm,lookup,tabular"},
                                                       {"mode", "train,predict"},
                                                       {"table-scale", "0.002"},
                                                       {"samples", "100"},
                                                       {"batch-size", "33"}}));
  check_verified(file, 8);
  std::set<std::string> fingerprints;
  for (const Result& result : file.results) fingerprints.insert(result.fingerprint);
  CHECK(fingerprints.size() == 8);
  CHECK(file.results[1].p99_seconds >= file.results[1].p50_seconds.value());

  Plan ops{.cases = {{.workload = "copy", .shape = "1"},
                     {.workload = "upload", .shape = "1"},
                     {.workload = "launch"}},
           .timing = {.runs = 1, .steps = 1}};
  for (const char* shape : {"33x17x9:NN", "33x17x9:NT", "33x17x9:TN"})
    ops.cases.push_back({.workload = "gemm", .shape = shape});
  const ResultFile timed_ops = run_plan(ops, {"cpu:0"});
  check_verified(timed_ops, 6);
  CHECK(timed_ops.results.back().share_of_peak > 0);
}

TEST_CASE("the same case has one fingerprint on every device, and another seed has another") {
  Plan plan = tiny_plan();
  plan.cases.push_back(plan.cases[0]);
  plan.cases[1].seed = 1;
  const ResultFile on_cpu = run_plan(plan, {"cpu:0"});
  check_verified(on_cpu, 2);
  CHECK(on_cpu.results[0].fingerprint != on_cpu.results[1].fingerprint);
  for (const std::string backend : {"opencl", "cuda", "hip"}) {
    if (!test::open_or_skip(backend)) continue;
    const ResultFile file = run_plan(tiny_plan(), {backend + ":0"});
    check_verified(file, 1);
    CHECK(file.results[0].fingerprint == on_cpu.results[0].fingerprint);
  }
}

TEST_CASE("a wrong kernel is caught and gets no time") {
  for (const std::string_view broken : {"fused_layers", "fused_gradients", "fused_update"}) {
    INFO(broken);
    RunHooks hooks;
    hooks.open = [&](std::string_view, const DeviceOptions&) {
      auto device = std::make_shared<test::PortableDevice>(test::portable_cpu(1));
      device->tamper = [&](test::PortableDevice::Launch& launch) {
        // The kernel leaves out its last group.
        if (launch.kernel->entry().name.starts_with(broken)) --launch.grid.groups;
      };
      return device;
    };
    const ResultFile file = run_plan(tiny_plan(), {"cpu:0"}, hooks);
    REQUIRE(file.results.size() == 1);
    CHECK(file.results[0].status == kWrong);
    CHECK_CONTAINS(file.results[0].message, "off the reference");
    const std::string json = results_json(file);
    CHECK_CONTAINS(json, R"("verified": false)");
    CHECK(json.find("samples_per_second") == std::string::npos);
    CHECK(json.find("step_seconds") == std::string::npos);
  }
}

TEST_CASE("a case that does not fit is a result, and an interrupted suite keeps its results") {
  Plan plan = tiny_plan();
  plan.cases.resize(3, plan.cases[0]);
  plan.cases[0].table_scale = 5e7;
  plan.cases[0].embedding_size = 10000;
  plan.cases[2].batch_size = 8;
  std::size_t heard = 0;
  const ResultFile file =
      run_plan(plan, {"cpu:0"},
               {.interrupted = [&] { return heard == 2; },
                .progress = [&](const ResultFile& so_far) { heard = so_far.results.size(); }});
  CHECK_FALSE(file.complete);
  REQUIRE(file.results.size() == 2);
  CHECK(file.results[0].status == kDoesNotFit);
  CHECK(file.results[1].timed());
}

TEST_CASE("a user's file verifies with each architecture") {
  const test::TempDir folder;
  const std::string path = folder.path("rows.csv");
  write_generated({.rows = 120, .table_rows = {9, 5, 3}, .numbers = 2}, path, *make_threads(1));
  for (const std::string& model : architecture_names()) {
    INFO(model);
    Request request = brief_request({{"target", "label"},
                                     {"categorical", "id0,id1,id2"},
                                     {"model", model},
                                     {"batch-size", "32"}});
    if (model != "linear" && model != "fm") request.set("hidden", "9");
    request.source = Source{.paths = {path}};
    const ResultFile file = run_benchmark(request);
    check_verified(file, 1);
    CHECK(file.results[0].spec.workload == "file:rows.csv");
    CHECK(file.results[0].spec.samples == 108);
  }
}

TEST_CASE("a request that cannot be right is refused before anything runs") {
  const auto refusal = [](const std::string& name, const std::string& value) {
    return test::error_of([&] { run_benchmark(brief_request({{name, value}})); });
  };
  CHECK_CONTAINS(refusal("workload", "wider"), "unknown workload 'wider'");
  CHECK_CONTAINS(refusal("batch-size", "0"), "above 0");
  CHECK_CONTAINS(refusal("ids", "normal"), "zipf or uniform");
  CHECK_CONTAINS(refusal("suite", "slow"), "the suites are quick");
  CHECK_CONTAINS(refusal("hidden", "8"), "a file of your own");
  CHECK_CONTAINS(refusal("runs", "0"), "runs must number");
  CHECK_CONTAINS(refusal("backends", "abacus"), "abacus");
}

TEST_CASE("suites expand, from the built-in list and from a file") {
  for (const std::string& name : suite_names())
    CHECK_FALSE(resolve_cases(make_plan({.suite = name})).empty());
  CHECK(make_plan({.suite = "embedding"}).cases.size() == 4 * 9);
  CHECK(make_plan({.suite = "embedding", .fields = {{"batch_size", {"64"}}}}).cases.size() == 4);

  const Plan plan = make_plan({.suite = WEFT_TEST_FILES "/bench-suite-v1.json"});
  CHECK(plan.timing.runs == 7);
  REQUIRE(plan.cases.size() == 5);
  CHECK(plan.cases[3] == Case{.batch_size = 512, .embedding_size = 20, .ids = "uniform"});
  const test::TempDir folder;
  CHECK_FAILS_WITH(find_suite(folder.write("s.json", R"({"cases": [{"batch": 1}]})")),
                   "case 1: a case has no field 'batch'");
}

TEST_CASE("generated ids follow 1/k, and the rows do not depend on the threads") {
  const DataRecipe recipe{.rows = 50000, .table_rows = {100}, .numbers = 1};
  const Dataset data = generate(recipe, *make_threads(1));
  const Dataset again = generate(recipe, *make_threads(3));
  CHECK(std::ranges::equal(data.ids, again.ids));
  CHECK(std::ranges::equal(data.targets, again.targets));
  std::vector<double> counts(100);
  for (const u32 id : data.ids) ++counts.at(id);
  std::ranges::sort(counts, std::greater());
  constexpr double kHarmonicSum = 5.1874;
  for (const int rank : {1, 2, 5})
    CHECK(counts[rank - 1] == doctest::Approx(50000 / kHarmonicSum / rank).epsilon(0.06));
}

TEST_CASE("cases take their rounds in turn, and sustained load comes last") {
  Plan plan = tiny_plan();
  plan.timing.runs = 2;
  plan.cases.push_back(plan.cases[0]);
  plan.cases[0].sustained = 0.001;
  plan.cases[1].batch_size = 8;
  std::vector<std::string> heard;
  const ResultFile file = run_plan(
      plan, {"cpu:0"}, {.status = [&](const std::string& line) { heard.push_back(line); }});
  check_verified(file, 2);
  CHECK_CONTAINS(heard.at(0), "round 1: tiny, batch 40");
  CHECK_CONTAINS(heard.at(1), "round 1: tiny, batch 8");
  CHECK_CONTAINS(heard.at(2), "round 2: tiny, batch 40");
  CHECK_CONTAINS(heard.back(), "batch 40");
  CHECK(file.results[0].sustained_speed_high > file.results[0].sustained_speed_low.value());
  CHECK_FALSE(file.results[1].sustained_speed);
  CHECK_CONTAINS(results_notes(file.results).at(0), "After 0.001 s of tiny");
}

TEST_CASE("many networks at once count the samples and the memory of them all") {
  Plan plan = tiny_plan();
  plan.cases.push_back(plan.cases[0]);
  plan.cases[1].jobs = 3;
  for (const std::string backend : {"cpu", "opencl"}) {
    if (!test::open_or_skip(backend)) continue;
    const ResultFile file = run_plan(plan, {backend + ":0"});
    check_verified(file, 2);
    const auto& [one, three] = std::tie(file.results[0], file.results[1]);
    CHECK(three.run_samples.at(0) == 3 * one.run_samples.at(0));
    CHECK(three.peak_memory_bytes > 2 * one.peak_memory_bytes);
    CHECK_FALSE(three.times_same_work(one));
  }
}

TEST_CASE("time to quality trains until the loss is reached, or says how far it came") {
  const ResultFile file = run_benchmark(brief_request({{"workload", "tabular"},
                                                       {"samples", "6400"},
                                                       {"batch-size", "64"},
                                                       {"target-loss", "0.65,0.55,0.01"}}));
  REQUIRE(file.results.size() == 3);
  const auto& [easy, hard] = std::tie(file.results[0], file.results[1]);
  CHECK(hard.quality_samples > easy.quality_samples.value());
  CHECK(hard.quality_seconds == hard.run_seconds.at(0));
  CHECK_FALSE(hard.samples_per_second);
  CHECK(hard.fingerprint != easy.fingerprint);
  CHECK(file.results[2].status == kNotReached);
  CHECK_CONTAINS(file.results[2].message, "in 3 epochs, and not to 0.01");
  CHECK_FAILS_WITH(run_benchmark(brief_request({{"workload", "dlrm"}, {"mode", "quality"}})),
                   "needs a --target-loss");
}

}  // namespace
}  // namespace weft::bench
