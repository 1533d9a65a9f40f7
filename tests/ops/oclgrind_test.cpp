#include "weft/tests/ops/devices.h"

#include "weft/models/distributed/device_group.h"
#include "weft/models/selftest/plan_check.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/models/step/table_cache.h"

namespace weft::test {
namespace {

/// Oclgrind loses track of which bytes are initialised when the host writes to part of a buffer, or
/// when a buffer takes the place of a freed one. This device does neither. What the host never
/// writes, which is the kernels' scratch and their local and private memory, is still tracked.
class SimulatedDevice final : public PortableDevice {
 public:
  using PortableDevice::PortableDevice;

  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    return buffers_.emplace_back(inner->allocate(bytes));
  }
  void write(Buffer& target, u64 offset, const void* source, u64 bytes) override {
    std::vector<char> whole(target.bytes());
    inner->read(target, 0, whole.data(), whole.size());
    std::memcpy(&whole[offset], source, bytes);
    inner->write(target, 0, whole.data(), whole.size());
  }
  void fill(Buffer& target, u64 offset, u64 bytes, u32 pattern) override {
    write(target, offset, std::vector<u32>(bytes / sizeof pattern, pattern).data(), bytes);
  }

 private:
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

/// The planner's kernels, and each kind of op that the fused ones run.
void check_whole_steps(Device& device) {
  for (const u64 seed : {1, 2, 4}) CHECK(first_plan_difference(device, seed, 290, 70) == "");
  const auto cpu = open_device("cpu");
  const auto check = [&](const ToyTask& toy, const std::string& name, OptimizerKind kind,
                         FirstLayer form, ElementType type = ElementType::fp32) {
    INFO(name);
    Network network = toy.network(name, 0.1F);
    network.store_tables_as(type);
    const OptimizerGroup group{{.kind = kind, .epsilon = 0.1F}, 0.1F};
    const LearnerSettings settings{loss_for(toy.task), {group, group}, 66, 1, 0, form};
    const double loss = QueuedRun(device, network, toy.data, settings, 2).losses.back();
    CHECK(loss == doctest::Approx(QueuedRun(*cpu, network, toy.data, settings, 2).losses.back()));
  };
  const ToyTask numbers(Task::binary, 10);
  const Network tabular =
      build_network({.name = "mlp", .hidden = {9}}, {.numbers = numbers.shape.numbers});
  const Dataset columns{
      .rows = 10, .numbers = numbers.data.numbers, .targets = numbers.data.targets};
  const auto last_loss = [&](Device& on) {
    return QueuedRun(on, tabular, columns, {.batch_size = 5}, 2, {.averages = false}).losses.back();
  };
  CHECK(last_loss(device) == doctest::Approx(last_loss(*cpu)));

  // Nearly all rows share an id, so that a slot has whole pieces.
  ToyTask hot(Task::binary, 70);
  std::vector<u32> ids(hot.data.ids.begin(), hot.data.ids.end());
  for (u64 row = 1; row < hot.data.rows; ++row) ids[3 * row] = 2;
  hot.data.ids = ids;
  check(hot, "wide-deep", OptimizerKind::rowwise_adagrad, FirstLayer::each_distinct_id);
  check(ToyTask(Task::multiclass, 70), "dcn", OptimizerKind::adam, FirstLayer::each_sample);
  check(ToyTask(Task::binary, 70), "fm", OptimizerKind::adagrad, FirstLayer::each_sample,
        ElementType::fp16);
}

/// The kernels that route rows, to a cache and between this device and the CPU.
void check_routing(Device& device) {
  const auto cpu = open_device("cpu", {.threads = 1});
  const ToyTask toy(Task::binary, 24, /*shared_table=*/true, /*height=*/2);
  Network network = build_network({.name = "mlp", .embedding_sizes = {3}, .hidden = {}}, toy.shape);
  network.store_tables_as(ElementType::fp16);
  const LearnerSettings settings = toy.settings(OptimizerKind::adagrad, 8);
  const QueuedRunOptions options{.forms = {.fused = false, .most_cache_bytes = 0},
                                 .averages = false};
  const auto last_loss = [&](auto& on) {
    return QueuedRun(on, network, toy.data, settings, 2, options).losses.back();
  };
  const auto expected = doctest::Approx(last_loss(*cpu)).epsilon(1e-3);
  DeviceGroup group({{std::shared_ptr<Device>(), &device}, cpu});
  CHECK(last_loss(group) == expected);
  keep_tables_on_host(network, device);
  CHECK(last_loss(device) == expected);
}

}  // namespace

// The ops_oclgrind test of CMakeLists.txt runs this inside the simulator, and reads its reports.
TEST_CASE("the kernels conform under Oclgrind" * doctest::skip()) {
  const auto simulator = open_device("opencl");
  REQUIRE_MESSAGE(simulator->info().name.find("Oclgrind") != std::string::npos,
                  "run this as: ctest -R ops_oclgrind");
  SimulatedDevice device(simulator);
  // A processor has kernels of its own for products and embeddings, and other shares of pixels.
  check_conformance(device, {.small = true, .only = "convolution at odd"});
  check_conformance(device, {.small = true, .only = "max pool"});
  check_conformance(device, {.small = true, .only = "matmul"});
  check_conformance(device, {.small = true, .only = "embedding"});
  check_conformance(device, {.small = true, .only = "sampled softmax"});
  check_conformance(device, {.small = true, .only = "top k"});
  check_whole_steps(device);
  pose_as_gpu(device);
  check_conformance(device, {.small = true});
  // More ids in a table than one group sorts.
  CHECK(first_plan_difference(device, 4, 4200, 2060) == "");
  // A group then takes several samples through the layers.
  device.claims.compute_units = 8;
  check_whole_steps(device);
  check_routing(device);
}

}  // namespace weft::test
