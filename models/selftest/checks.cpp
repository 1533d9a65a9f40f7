#include "weft/models/selftest/checks.h"

#include <cmath>

#include "weft/models/selftest/plan_check.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

CheckResult check_training(Device& device, const std::string& name, FirstLayer form,
                           ElementType type) {
  constexpr u64 kSteps = 60;
  CheckResult result{name, false, 0, ""};
  try {
    const ToyTask toy(Task::binary, 1000);
    Network network = toy.network("wide-deep", 0.1F);
    network.store_tables_as(type);
    const OptimizerGroup group{.rule = {.kind = OptimizerKind::sgd}, .learning_rate = 0.5F};
    LearnerSettings settings{
        .optimizer = {group, group}, .batch_size = 129, .id_dropout = 1, .first_layer = form};
    const std::vector<double> losses =
        QueuedRun(device, network, toy.data, settings, kSteps).losses;
    // Whichever CPU kernels share no code with the device under test.
    const auto reference = open_device("cpu", {.portable_kernels = device.host() != nullptr});
    settings.first_layer = FirstLayer::each_sample;
    const std::vector<double> expected =
        QueuedRun(*reference, network, toy.data, settings, kSteps).losses;
    for (u64 step = 0; step < kSteps; ++step) {
      const double error = std::abs(losses[step] / expected[step] - 1);
      if (!(error <= result.error) && !std::isnan(result.error)) result.error = error;
    }
    const double tolerance = device.options().precision != Precision::fp32 ? 5e-2
                             : type == ElementType::fp32                   ? 1e-3
                                                                           : 5e-3;
    result.passed = result.error <= tolerance && losses.back() < 0.8 * losses.front();
    result.detail =
        fmt::format("the loss went from {:.4f} to {:.4f}, and the reference's to {:.4f}",
                    losses.front(), losses.back(), expected.back());
  } catch (const Error& error) {
    result.detail = error.what();
  }
  return result;
}

CheckResult check_planning(Device& device, const std::string& name) {
  CheckResult result{name, false, 0, ""};
  try {
    // The CPU's tuned kernels take the host's plans, so there this checks the dialect's planner.
    const auto portable =
        device.host() != nullptr ? open_device("cpu", {.portable_kernels = true}) : nullptr;
    for (u64 seed = 1; seed <= 6 && result.detail.empty(); ++seed) {
      const u64 batch_size = (u64{1} << 2 * seed) + 3;
      result.detail = first_plan_difference(portable ? *portable : device, seed, 4 * batch_size + 2,
                                            batch_size);
    }
    result.passed = result.detail.empty();
  } catch (const Error& error) {
    result.detail = error.what();
  }
  return result;
}

}  // namespace

std::vector<Check> selftest_checks() {
  std::vector<Check> checks = conformance_checks();
  const auto add = [&](const std::string& name, FirstLayer form,
                       ElementType type = ElementType::fp32) {
    checks.push_back(
        {name, [=](Device& device) { return check_training(device, name, form, type); }});
  };
  const std::string planning = "planning batches";
  checks.push_back({planning, [=](Device& device) { return check_planning(device, planning); }});
  add("training wide-deep", FirstLayer::each_sample);
  add("training wide-deep by distinct id", FirstLayer::each_distinct_id);
  add("training wide-deep with fp16 tables", FirstLayer::each_sample, ElementType::fp16);
  return checks;
}

}  // namespace weft
