#include "weft/models/selftest/training_checks.h"

#include <cmath>
#include <optional>

#include "weft/models/distributed/device_group.h"
#include "weft/models/image_layers.h"
#include "weft/models/layers.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/models/step/table_cache.h"
#include "weft/ops/conformance/reference.h"
#include "weft/runtime/device_shares.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Compares runs on the device under test with runs on the CPU.
class RunComparison {
 public:
  RunComparison(Device& device, std::string name)
      : device_(device),
        // Whichever CPU kernels share no code with the device under test.
        reference_(open_device("cpu", {.portable_kernels = device.host() != nullptr})),
        result_{std::move(name), true} {}

  const CheckResult& result() const { return result_; }

  void fail(std::string detail) {
    if (std::exchange(result_.passed, false)) result_.detail = std::move(detail);
  }

  /// A few steps, fused and op by op, which must leave the reference's losses and weights.
  void compare_steps(const Network& network, const Dataset& data, const LearnerSettings& settings,
                     QueuedRunOptions options = {}) {
    constexpr u64 kSteps = 5;
    const QueuedRun expected(*reference_, network, data, by_sample(settings), kSteps, options);
    const QueuedRun fused(device_, network, data, settings, kSteps, options);
    options.forms.fused = false;
    const QueuedRun general(device_, network, data, settings, kSteps, options);
    compare_runs("fused steps", fused, expected);
    compare_runs("general steps", general, expected);
    compare_runs("fused steps beside general ones", fused, general);
  }

  /// A longer run, in which rounding adds up and the loss must fall.
  void compare_learning(FirstLayer form, ElementType type) {
    constexpr u64 kSteps = 60;
    const ToyTask toy(Task::binary, 1000);
    Network network = toy.network("wide-deep", 0.1F);
    network.store_tables_as(type);
    const OptimizerGroup group{.rule = {.kind = OptimizerKind::sgd}, .learning_rate = 0.5F};
    const LearnerSettings settings{
        .optimizer = {group, group}, .batch_size = 129, .id_dropout = 1, .first_layer = form};
    const std::vector<double> losses =
        QueuedRun(device_, network, toy.data, settings, kSteps).losses;
    compare("loss", losses,
            QueuedRun(*reference_, network, toy.data, by_sample(settings), kSteps).losses,
            type == ElementType::fp32 ? 1e-3 : 5e-3, /*relative=*/true);
    if (!(losses.back() < 0.8 * losses.front())) {
      fail(fmt::format("the loss went from {:.4f} to {:.4f}", losses.front(), losses.back()));
    }
  }

  /// Networks of different sizes and seeds, whose launches are shared where the device can do that.
  /// Each must get the bits that it gets alone.
  void compare_shared_launches() {
    const ToyTask toy(Task::binary, 200);
    const Network network = toy.network("wide-deep", 0.1F);
    const auto run_on = [&](Device& device, u32 member) {
      LearnerSettings settings = toy.settings(OptimizerKind::adam, 20 + 25 * member);
      settings.seed = member;
      settings.optimizer.clip_norm = 0.1F;
      return QueuedRun(device, network, toy.data, settings, 6, {.forms = {.most_in_graph = 1}});
    };
    const DeviceShares shares(device_, DeviceShares::shares_launches(device_) ? 3 : 1);
    std::vector<std::optional<QueuedRun>> together(shares.size());
    shares.run([&](u32 member) { together[member] = run_on(*shares.device(member), member); });
    for (u32 member = 0; member < shares.size(); ++member) {
      if (together[member] != run_on(device_, member))
        fail(fmt::format("network {} gets other bits when it runs alone", member + 1));
    }
  }

  /// A cache that holds little more than a batch must leave the very bits of resident tables.
  void compare_cached(ElementType type, OptimizerKind kind) {
    constexpr u64 kSteps = 9;
    // The CPU's tuned kernels never work on a cache.
    Device& device = device_.host() != nullptr ? *reference_ : device_;
    const ToyTask toy(Task::binary, 150, /*shared_table=*/true, kTallTables);
    Network network = build_network({.embedding_sizes = {7}, .hidden = {5}}, toy.shape);
    network.store_tables_as(type);
    const LearnerSettings settings = toy.settings(kind, 30);
    const QueuedRun resident(device, network, toy.data, settings, kSteps);
    keep_tables_on_host(network, device);
    if (QueuedRun(device, network, toy.data, settings, kSteps, {{.most_cache_bytes = 0}}) !=
        resident)
      fail(fmt::format("cached tables of {} train to other bits than resident ones",
                       to_string(type)));
  }

  /// With the device's partners or, if it has none, with the CPU. The steps are enough
  /// for their graphs to be recorded and replayed.
  void compare_sharded() {
    constexpr u64 kSteps = 10;
    auto devices = with_partners({std::shared_ptr<Device>(), &device_});
    if (devices.size() == 1)
      devices.push_back(open_device("cpu", {.threads = 1, .portable_kernels = true}));
    DeviceGroup group(devices);
    // An epoch ends with a batch of one, which leaves the other devices with nothing.
    const ToyTask toy(Task::binary, 97, /*shared_table=*/true, kTallTables);
    const Network network = toy.network("wide-deep", 0.1F);
    LearnerSettings settings = toy.settings(OptimizerKind::adam, 24);
    settings.optimizer.clip_norm = 0.3F;
    const QueuedRunOptions options{.forms = {.most_in_graph = 2}};
    const QueuedRun together(group, network, toy.data, settings, kSteps, options);
    compare_runs("steps of several devices", together,
                 QueuedRun(*reference_, network, toy.data, by_sample(settings), kSteps, options));
    if (device_.partners.empty()) return;
    if (QueuedRun(group, network, toy.data, settings, kSteps, options) != together)
      fail("a second run on the same devices gave other bits");
    if (result_.passed) result_.detail = group.first().notes().back();
  }

 private:
  static constexpr u64 kTallTables = 24;

  static LearnerSettings by_sample(LearnerSettings settings) {
    settings.first_layer = FirstLayer::each_sample;
    return settings;
  }

  void compare_runs(const std::string& what, const QueuedRun& run, const QueuedRun& expected) {
    compare(what + ": loss", run.losses, expected.losses, 2e-4);
    compare(what + ": weight", run.weights, expected.weights, 2e-4);
  }

  template <class Value>
  void compare(const std::string& what, const std::vector<Value>& found,
               const std::vector<Value>& expected, double fp32_tolerance, bool relative = false) {
    const double tolerance = device_.options().precision == Precision::fp32 ? fp32_tolerance : 5e-2;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const double error =
          std::abs(relative ? found.at(i) / expected[i] - 1 : found.at(i) - expected[i]);
      if (!(error <= result_.error) && !std::isnan(result_.error)) result_.error = error;
      if (error <= tolerance) continue;
      fail(fmt::format("{} {} is {:.7g}, not {:.7g}", what, i, found[i], expected[i]));
    }
  }

  Device& device_;
  std::shared_ptr<Device> reference_;
  CheckResult result_;
};

/// The number of an architecture also chooses its task, optimizer and other options.
void compare_architecture(RunComparison& runs, const std::string& name, u32 number) {
  const ToyTask toy(static_cast<Task>(number % 3), 200, /*shared_table=*/number % 4 == 3);
  Network network = toy.network(name, 0.1F);
  if (number % 4 == 1) network.freeze({0}, 1);
  LearnerSettings settings = toy.settings(static_cast<OptimizerKind>((number + 1) % 6), 70);
  if (number % 3 == 1) settings.optimizer.clip_norm = 0.1F;
  if (number == 0) settings.first_layer = FirstLayer::each_distinct_id;
  std::vector<float> weights(toy.data.rows);
  for (u64 row = 0; row < weights.size(); ++row) weights[row] = static_cast<float>(row % 3);
  Dataset data = toy.data;
  if (number % 2 == 0) data.weights = weights;
  runs.compare_steps(network, data, settings);
}

void compare_projection_beside_shared_table(RunComparison& runs) {
  const ToyTask toy(Task::binary, 200, /*shared_table=*/true);
  LearnerSettings settings = toy.settings(OptimizerKind::adagrad, 70);
  settings.first_layer = FirstLayer::each_distinct_id;
  runs.compare_steps(toy.network("mlp", 0.1F), toy.data, settings);
}

/// With no tables and no average, the gradients and the update are one launch.
void compare_numbers_alone(RunComparison& runs) {
  const ToyTask toy(Task::binary, 150);
  const Network network = build_network({.name = "mlp", .hidden = {19, 8, 6, 5, 4, 3, 2}},
                                        {.numbers = toy.shape.numbers});
  const Dataset data{.rows = 150, .numbers = toy.data.numbers, .targets = toy.data.targets};
  runs.compare_steps(network, data, toy.settings(OptimizerKind::adam, 71));
  for (const conformance::NamedOptimizer optimizer : conformance::kOptimizers) {
    runs.compare_steps(network, data, toy.settings(optimizer.kind, 71), {.averages = false});
  }
}

/// It has more classes than a fused loss takes.
void compare_convolution(RunComparison& runs) {
  const ToyTask toy(Task::multiclass, 60);
  const Dataset images{
      .rows = 15, .numbers = toy.data.numbers, .targets = toy.data.targets.first(15)};
  Network network({.numbers = 12});
  const layers::Image filtered = layers::convolution(
      network, "filters", {network.numbers(), {3, 4, 1}}, {.count = 5, .relu = true});
  layers::dense(network, "output", filtered.value, {.units = 70});
  runs.compare_steps(network, images, toy.settings(OptimizerKind::adagrad, 6));
}

}  // namespace

std::vector<Check> training_checks() {
  std::vector<Check> checks;
  const auto add = [&](const std::string& name,
                       const std::function<void(RunComparison&)>& compare) {
    checks.push_back({name, [=](Device& device) {
                        RunComparison runs(device, name);
                        try {
                          compare(runs);
                        } catch (const Error& error) {
                          runs.fail(error.what());
                        }
                        return runs.result();
                      }});
  };
  for (u32 number = 0; const std::string& name : architecture_names()) {
    add("steps of " + name, [=](RunComparison& runs) { compare_architecture(runs, name, number); });
    ++number;
  }
  add("steps by distinct id beside a shared table", compare_projection_beside_shared_table);
  add("steps on numbers alone", compare_numbers_alone);
  add("steps of a convolution", compare_convolution);
  add("networks that share launches", &RunComparison::compare_shared_launches);
  const auto learning = [](FirstLayer form, ElementType type = ElementType::fp32) {
    return [=](RunComparison& runs) { runs.compare_learning(form, type); };
  };
  add("training wide-deep", learning(FirstLayer::each_sample));
  add("training wide-deep by distinct id", learning(FirstLayer::each_distinct_id));
  add("training wide-deep with fp16 tables", learning(FirstLayer::each_sample, ElementType::fp16));
  add("steps on cached tables", [](RunComparison& runs) {
    runs.compare_cached(ElementType::fp32, OptimizerKind::adam);
    runs.compare_cached(ElementType::fp16, OptimizerKind::rowwise_adagrad);
  });
  add(kSeveralDevicesCheck, &RunComparison::compare_sharded);
  return checks;
}

}  // namespace weft
