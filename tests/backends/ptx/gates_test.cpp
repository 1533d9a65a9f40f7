// The instructions and the chain of a step, which docs/gpu.md lists. It runs under
// scripts/interpret.py, and reads that script's log.
#include <fmt/core.h>

#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "weft/bench/workloads/subject.h"
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/ranking/two_towers.h"
#include "weft/ops/ranking/top_k.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"
#include "weft/tests/bench/default_model.h"

namespace weft::test {
namespace {

struct StepCost {
  double instructions = 0;
  double chain = 0;
  double launches = 0;
  double longest_chain = 0;  ///< Of one launch.
};

/// The mean cost of the `steps` that `run` takes. The launches that plan batches serve 64 steps of
/// a long epoch side by side, so each step has that share of their chain.
StepCost count_steps(u64 steps, FunctionRef<void()> run) {
  std::ifstream log(std::getenv("STAND_IN_LOG"), std::ios::ate);
  run();
  StepCost cost;
  for (std::string line; std::getline(log, line);) {
    std::string word;
    std::string kernel;
    double instructions = 0;
    double chain = 0;
    if (!(std::istringstream(line) >> word >> kernel >> instructions >> chain) || word != "launch")
      continue;
    if (kernel == "move_average") continue;  // It ends an epoch, and is no part of a step.
    const bool plans = kernel.starts_with("plan_") || kernel == "draw_negatives";
    cost.longest_chain = std::max(cost.longest_chain, chain);
    const double share = 1 / static_cast<double>(steps);
    const double serial_share = plans ? 1.0 / 64 : share;
    cost.instructions += instructions * share;
    cost.chain += chain * serial_share;
    cost.launches += serial_share;
  }
  return cost;
}

/// Of an epoch of two steps, with nothing to validate.
StepCost count_training(bench::Workload workload, u64 batch_size, Precision precision) {
  constexpr u64 kSteps = 2;
  const auto device = open_device("cuda", {.precision = precision});
  bench::Case spec{.batch_size = batch_size};
  spec.samples = kSteps * batch_size;
  reconcile(spec, workload);
  workload.data = generate(workload.recipe, device->threads());
  const Network network = workload.network();
  Weights weights(*device, network);
  weights.initialize(*device, network, 0);
  Trainer trainer(*device, network, weights, workload.data, {}, bench::endless(workload.settings));
  return count_steps(kSteps, [&] { trainer.advance(); });
}

/// An epoch of 961 users in a step, with 1,024 negatives at width 64. As in a shop's log, most
/// users have a few of the 8,000 items and some have hundreds, and some items are far more popular.
StepCost count_ranking(u64 longest_history, Precision precision = Precision::fp32) {
  constexpr u64 kSteps = 4;
  constexpr u64 kItems = 8000;
  const auto catalogue = std::make_shared<Catalogue>();
  for (u64 item = 0; item < kItems; ++item) catalogue->items.add(std::to_string(item));
  for (u64 user = 0; user < 961 * kSteps; ++user) {
    const Random random(user);
    const auto usual = static_cast<u64>(6 / std::pow(0.002 + random.uniform(0), 0.6));
    std::set<u32> items;
    for (u64 draw = 1; items.size() < (user == 0 ? longest_history : usual); ++draw)
      items.insert(static_cast<u32>(kItems * std::pow(random.uniform(draw), 2.5)));
    catalogue->users.add(std::to_string(user));
    for (const u32 item : items) catalogue->histories.add(item, 1);
    catalogue->histories.end_user();
  }
  const RankingData data{.catalogue = catalogue};
  const TrainOptions options{
      .embedding_size = {"64"}, .batch_size = 1024, .ranking = {.negatives = 1024}};
  const auto device = open_device("cuda", {.precision = precision});
  const TwoTowers job(data, with_ranking_defaults(options, data), device);
  const Network& network = job.plan().network;
  Trainer trainer(*device, network, job.first_weights(*device, network, 0, 0), job.samples(false),
                  job.plan().trainer);
  return count_steps(kSteps, [&] { trainer.advance(); });
}

StepCost count_search(u64 queries, u64 items) {
  const auto device = open_device("cuda");
  const Tensor vectors = make_tensor(*device, items, 64);
  std::vector<float> values(vectors.size());
  for (u64 i = 0; i < values.size(); ++i) values[i] = Random(1).symmetric(i, 1);
  upload(*device, vectors, values.data());
  const Tensor best = make_tensor(*device, queries, 20);
  return count_steps(1, [&] {
    top_k(*device, {vectors.slice_rows(0, queries), vectors}, best,
          make_tensor(*device, queries, 20));
    device->synchronize();
  });
}

void check_gate(const std::string& name, StepCost cost, StepCost gate) {
  fmt::print("{}: {:.2f}M instructions, a chain of {:.0f}, {:.2f} launches\n", name,
             cost.instructions / 1e6, cost.chain, cost.launches);
  INFO(name);
  CHECK(cost.instructions <= gate.instructions);
  CHECK(cost.chain <= gate.chain);
  // Exactly so many of Weft's own, since the interpreter cannot count a library's product.
  CHECK(std::floor(cost.launches) == gate.launches);
}

}  // namespace

TEST_CASE("a step of wide keeps to its instructions and its chain") {
  const bench::Workload wide = bench::built_in_workload("wide");
  check_gate("wide", count_training(wide, 1024, Precision::fp32), {22e6, 10'000, 6});
  check_gate("wide in bf16", count_training(wide, 1024, Precision::bf16), {8e6, 7'000, 6});
}

TEST_CASE("a step of the default network keeps to its instructions and its chain") {
  // The aim is a chain of 6,000. docs/gpu.md says what keeps it longer.
  check_gate("default", count_training(default_model(), 256, Precision::fp32), {4e6, 7'700, 3});
}

TEST_CASE("a step on sequences keeps to its instructions and its chain, in a few launches") {
  const bench::Workload attention = bench::built_in_workload("attention");
  const bench::Workload lstm = bench::built_in_workload("lstm");
  check_gate("attention", count_training(attention, 512, Precision::fp32), {16.5e6, 50'000, 28});
  check_gate("attention in bf16", count_training(attention, 512, Precision::bf16),
             {7.5e6, 34'000, 28});
  check_gate("lstm", count_training(lstm, 256, Precision::fp32), {8e6, 320'000, 7});
}

TEST_CASE("a step of ranking keeps to its instructions and its chain, whatever its histories") {
  // The library's three products make nine launches.
  check_gate("ranking", count_ranking(200), {6.6e6, 10'000, 6});
  check_gate("ranking in bf16", count_ranking(200, Precision::bf16), {10.5e6, 10'000, 9});
  check_gate("ranking with a history of 5,000", count_ranking(5000), {7.5e6, 10'000, 6});
}

TEST_CASE(
    "from batch 1024 to 65536 the longest chain of planning, sums and updates at most doubles") {
  // Wide's tables with one weight for each id. The tiles of its layers grow with the batch.
  bench::Workload tables = bench::built_in_workload("wide");
  tables.architecture = {.name = "linear"};
  const StepCost small = count_training(tables, 1024, Precision::fp32);
  const StepCost large = count_training(tables, 65536, Precision::fp32);
  fmt::print("tables: a chain of {:.0f}, then {:.0f}; the longest launch's {:.0f}, then {:.0f}\n",
             small.chain, large.chain, small.longest_chain, large.longest_chain);
  CHECK(large.longest_chain <= 2 * small.longest_chain);
  CHECK(large.chain <= 6000);
}

TEST_CASE("the search for the best k has a short chain, and little beside its products") {
  check_gate("one query among 100,000", count_search(1, 100'000), {20e6, 10'000, 6});
  check_gate("128 queries among 40,000", count_search(128, 40'000), {25e6, 10'000, 6});
}

}  // namespace weft::test
