// The instructions and the chain of a step, which docs/gpu.md lists. It runs under
// scripts/interpret.py, and reads that script's log.
#include <fmt/core.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "weft/bench/workloads/subject.h"
#include "weft/tests/backends.h"
#include "weft/tests/bench/default_model.h"

namespace weft::test {
namespace {

struct StepCost {
  double instructions = 0;
  double chain = 0;
  double launches = 0;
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
    const double share = 1 / static_cast<double>(steps);
    const double serial_share = kernel.starts_with("plan_") ? 1.0 / 64 : share;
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
  check_gate("wide", count_training(wide, 1024, Precision::fp32), {22e6, 11'800, 6});
  check_gate("wide in bf16", count_training(wide, 1024, Precision::bf16), {8e6, 8'800, 6});
}

TEST_CASE("a step of the default network keeps to its instructions and its chain") {
  check_gate("default", count_training(default_model(), 256, Precision::fp32), {4e6, 9'600, 3});
}

}  // namespace weft::test
