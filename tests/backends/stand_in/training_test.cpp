// Every op, and whole training runs, through the host code.
#include <cmath>
#include <numeric>

#include "weft/models/architectures.h"
#include "weft/models/learner.h"
#include "weft/ops/conformance/conformance.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {
namespace {

constexpr u64 kTrainingSteps = 24;

/// The loss of each step on rows whose label follows their first id. Every fourth batch is short.
std::vector<double> training_losses(Device& device, const std::string& architecture, FirstLayer form) {
  constexpr u64 kRows = 256;
  constexpr u64 kBatch = 64;
  const InputShape shape{.ids = {.table_rows = {6, 300}, .fields = {{0}, {1}}}, .numbers = 1};
  const Random random(1);
  std::vector<u32> ids;
  std::vector<float> numbers;
  std::vector<float> targets;
  for (u64 row = 0; row < kRows; ++row) {
    const auto bits = static_cast<u32>(random.bits(row));
    ids.insert(ids.end(), {bits % 6, bits / 6 % 300});
    numbers.push_back(random.uniform(row));
    targets.push_back(static_cast<float>(bits % 2));
  }

  const Network network = build_network(
      {.name = architecture, .embedding_sizes = {10}, .hidden = {24, 12}, .dropout = 0.1F}, shape);
  const Weights weights(device, network);
  weights.initialize(device, network, 1);
  Learner learner(device, network, weights,
                  {.rows = kRows, .ids = ids, .numbers = numbers, .targets = targets},
                  {.optimizer = {.clip_norm = 1}, .batch_size = kBatch, .first_layer = form});
  std::vector<u64> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  for (u64 step = 0; step < kTrainingSteps; ++step) {
    learner.step(step, std::span(rows).subspan(step % 4 * kBatch, step % 4 == 3 ? 17 : kBatch));
  }
  std::vector<double> losses;
  for (const StepLoss& loss : learner.take_losses()) losses.push_back(loss.mean());
  return losses;
}

void check_follows_cpu(Device& device, const std::string& architecture, FirstLayer form, double within) {
  INFO(architecture << " in " << to_string(device.options().precision));
  const std::vector<double> expected = training_losses(*open_device("cpu"), architecture, form);
  const std::vector<double> losses = training_losses(device, architecture, form);
  REQUIRE(losses.size() == kTrainingSteps);
  CHECK(expected[kTrainingSteps - 4] < expected[0]);
  for (u64 step = 0; step < kTrainingSteps; ++step) {
    CHECK(std::abs(losses[step] - expected[step]) <= within * expected[step]);
  }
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
      CHECK(gpus.counts.replays == kTrainingSteps);
    }
  }
}

TEST_CASE_FIXTURE(StandIn, "training stays near the CPU in every precision the card offers") {
  const std::vector<Precision> precisions = open()->info().precisions;
  for (const Precision precision : precisions) {
    check_follows_cpu(*open({.precision = precision}), "wide-deep", FirstLayer::each_sample, 0.1);
  }
}

}  // namespace weft::test
