// What a step asks of a GPU. The counts are exact, so they need no card. docs/gpu.md lists them.
#include "weft/bench/workloads/subject.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/step/host_batches.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/tests/bench/counting_device.h"
#include "weft/tests/bench/default_model.h"
#include "weft/tests/support.h"

namespace weft::test {
namespace {

struct Gate {
  std::string workload;
  u64 batch_size;
  double most_launches;
};

const std::vector<Gate> kGates{{"wide", 32, 8},     {"wide", 128, 8},    {"wide", 1024, 8},
                               {"wide", 8192, 14},  {"wide", 65536, 14}, {"dlrm", 2048, 24},
                               {"default", 256, 4}, {"tabular", 1024, 3}};

bench::Workload gated_workload(const Gate& gate) {
  bench::Workload workload =
      gate.workload == "default" ? default_model() : bench::built_in_workload(gate.workload);
  // Short epochs, each with a short last batch, leave planning few steps to be spread over.
  bench::Case spec{.batch_size = gate.batch_size};
  spec.samples = gate.batch_size * std::clamp<u64>(100'000 / gate.batch_size, 8, 100) + 5;
  reconcile(spec, workload);
  workload.data = generate(workload.recipe, *make_threads());
  return workload;
}

/// A trainer that has been through one epoch, so that it has all that it will upload.
struct CountedTraining {
  explicit CountedTraining(const Gate& gate, const Dataset* validation = nullptr)
      : workload(gated_workload(gate)),
        network(workload.network()),
        trainer(device, network, Weights(device, network), workload.data,
                validation != nullptr ? *validation : Dataset(),
                bench::endless(workload.settings)) {
    trainer.advance();
  }

  const CountingDevice::Counts& count_epoch() {
    device.counts = {};
    trainer.advance();
    return device.counts;
  }
  double for_step(u64 count) const {
    return static_cast<double>(count) / static_cast<double>(trainer.steps_in_epoch());
  }

  CountingDevice device;
  bench::Workload workload;
  Network network;
  Trainer trainer;
};

/// The share of the groups that update tables that find no slot, on a batch of another epoch.
double idle_share(CountedTraining& run) {
  if (run.network.table_sets().empty()) return 0;
  const auto& launches = run.count_epoch().launches;
  const std::vector<Argument> update =
      std::ranges::find(launches, "fused_update", &CountingDevice::Launch::name)->arguments;
  const Dataset& data = run.workload.data;
  Batch batch(run.device, run.network.input(),
              BatchCapacity::of(data, run.workload.settings.learner.batch_size));
  HostBatches(run.device, batch, data, {}, [] {
  }).add({.epoch = 9, .count = batch.capacity().samples});
  const u64 groups = update[3].bits;
  double idle = 0;
  for (u64 group = 0; group < groups; ++group) {
    RowTask task;
    std::memcpy(
        &task,
        &static_cast<CountingDevice::Memory*>(update[6].buffer)->kept.at(group * sizeof task),
        sizeof task);
    if (task.first >= batch.ids().slot_count(task.job)) ++idle;
  }
  return idle / static_cast<double>(groups);
}

}  // namespace

TEST_CASE("a step on a GPU keeps to its launches and bytes, and fills the card") {
  for (const Gate& gate : kGates) {
    INFO(gate.workload << " at batch size " << gate.batch_size);
    CountedTraining run(gate);
    const CountingDevice::Counts& counts = run.count_epoch();
    const double launches = run.for_step(counts.launches.size());
    CHECK(launches > 2);
    CHECK(launches <= gate.most_launches);
    CHECK(run.for_step(counts.uploaded_bytes) == 64);
    CHECK(counts.waits == 1);
    for (const Gemm& product : counts.products) {
      for (const Tensor* matrix : {&product.a, &product.b, &product.c}) {
        CHECK(matrix->columns() > 1);
        CHECK(matrix->stride() % 4 == 0);
      }
    }
    CHECK(idle_share(run) <= 0.1);

    run.device.set_profiler(&run.device);
    u64 steps = 0;
    run.device.counts = {};
    run.trainer.advance([&] { return ++steps + 1 == run.trainer.steps_in_epoch(); });
    for (const auto& [event, groups] : run.device.counts.ops) {
      if (groups == 0 || (event.flops <= 1e7 && event.bytes <= 1e6)) continue;
      const std::string name(event.name);
      INFO(name);
      // A group takes at least four samples through the layers, to use each weight that often.
      const u64 most =
          name == "fused layers" ? gate.batch_size / 4 : groups + CountingDevice::kUnits;
      REQUIRE(groups >= std::min<u64>(CountingDevice::kUnits, most));
    }
  }
}

TEST_CASE("a step on sequences takes no launch for each position") {
  for (const Gate& gate : {Gate{"lstm", 4096, 10}, Gate{"attention", 4096, 32}}) {
    INFO(gate.workload);
    CountedTraining run(gate);
    const CountingDevice::Counts& counts = run.count_epoch();
    CHECK(run.for_step(counts.launches.size()) <= gate.most_launches);
    CHECK(run.for_step(counts.uploaded_bytes) == 64);
    CHECK(counts.waits == 1);
  }
}

TEST_CASE("several targets and other losses take no more launches than one target") {
  const auto launches = [](const std::vector<Target>& targets) {
    bench::Workload workload = gated_workload({"default", 256});
    InputShape shape = workload.network().input();
    const TargetObjective objective(targets);
    shape.targets = static_cast<u32>(targets.size());
    const std::vector<float> values(workload.data.rows * targets.size(), 1);
    workload.data.targets = values;
    workload.architecture.outputs = objective.outputs();
    Network network = build_network(workload.architecture, shape);
    network.set_objective(std::make_shared<TargetObjective>(objective));
    CountingDevice device;
    Trainer trainer(device, network, Weights(device, network), workload.data, {},
                    bench::endless(workload.settings));
    trainer.advance();
    device.counts = {};
    trainer.advance();
    return device.counts.launches.size();
  };
  const Target plain{.classes = {"no", "yes"}};
  const Target weighted{
      .task = Task::multiclass, .classes = {"a", "b", "c"}, .class_weights = {1, 2, 3}};
  const Target counts{.task = Task::regression, .loss = Loss::parse("poisson")};
  const Target range{.task = Task::regression, .loss = Loss::parse("quantile:0.1,0.9")};
  CHECK(launches({counts}) == launches({plain}));
  CHECK(launches({plain, weighted, counts, range}) == launches({plain}));
}

TEST_CASE("the launches hold with a library that has no epilogues") {
  for (const Gate& gate : kGates) {
    INFO(gate.workload << " at batch size " << gate.batch_size);
    CountedTraining run(gate);
    run.device.has_epilogues = false;
    CHECK(run.for_step(run.count_epoch().launches.size()) <= gate.most_launches);
  }
}

TEST_CASE("validation on a GPU waits once, and only its outputs cross the bus") {
  const Gate gate{"wide", 8192};
  const Dataset validation = gated_workload(gate).data;
  CountedTraining run(gate, &validation);
  const CountingDevice::Counts& counts = run.count_epoch();
  const u64 steps = run.trainer.steps_in_epoch();
  // The other wait is for the epoch's losses.
  CHECK(counts.waits == 2);
  CHECK(counts.uploaded_bytes <= 64 * 2 * steps);
  CHECK(counts.read_bytes <= 4 * (validation.rows + run.workload.data.rows / 16));

  run.device.counts = {};
  run.trainer.finish();
  CHECK(run.device.counts.uploaded_bytes == 0);
  CHECK(run.device.counts.read_bytes < run.network.weight_count() / 100);
}

}  // namespace weft::test
