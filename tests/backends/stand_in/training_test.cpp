// Every op, and whole training runs, through the host code.
#include "weft/ops/conformance/conformance.h"
#include "weft/tests/backends/stand_in/fixture.h"
#include "weft/tests/backends/training_run.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

constexpr u64 kTrainingSteps = 24;

void check_follows_cpu(Device& device, const std::string& architecture, FirstLayer form,
                       double within) {
  INFO(architecture << " in " << std::string(to_string(device.options().precision)));
  const auto cpu = open_device("cpu");
  TrainingRun(device, architecture, form, kTrainingSteps)
      .check_follows(TrainingRun(*cpu, architecture, form, kTrainingSteps), within);
}

}  // namespace

TEST_CASE_FIXTURE(StandIn, "every op conforms") {
  for (const CheckResult& result : run_conformance(*open())) {
    INFO(result.name << ": " << result.detail);
    CHECK(result.passed);
  }
}

TEST_CASE_FIXTURE(StandIn, "training replays each step as a graph, and follows the CPU") {
  for (const FirstLayer form : {FirstLayer::each_sample, FirstLayer::each_distinct_id}) {
    for (const char* architecture : {"wide-deep", "dlrm"}) {
      gpus.counts = {};
      check_follows_cpu(*open(), architecture, form, 1e-3);
      // The first batch of each of the two sizes runs as plain launches.
      CHECK(gpus.counts.replays == kTrainingSteps - 2);
    }
  }
}

TEST_CASE_FIXTURE(StandIn, "several targets train in graphs, and follow the CPU") {
  const Shop shop(200);
  const TrainOptions options = shop_options(R"({"target": "spent,size,bought", "ignore": [],
      "loss": "huber", "class-weight": "balanced", "epochs": 2, "hidden": 8, "refit": false})");
  const Model model = train(shop.source, options, {}, open());
  CHECK(gpus.counts.replays > 0);
  CHECK(largest_difference(model.predict(shop.source),
                           train(shop.source, options).predict(shop.source)) < 0.05);
}

TEST_CASE_FIXTURE(StandIn, "training stays near the CPU in every precision the card offers") {
  const std::vector<Precision> precisions = open()->info().precisions;
  for (const Precision precision : precisions) {
    check_follows_cpu(*open({.precision = precision}), "wide-deep", FirstLayer::each_sample, 0.1);
  }
}

}  // namespace weft::test
