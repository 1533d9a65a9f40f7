#include "weft/models/selftest/toy_task.h"
#include "weft/models/trainer.h"
#include "weft/models/training/row_set.h"
#include "weft/tests/backends.h"

namespace weft::test {

TEST_CASE("the estimate of a run's memory is near what it takes, with long bags too") {
  constexpr u64 kRows = 256;
  const InputShape shape{{{100'000}, {{0, Pooling::sum}}}, 0};
  const Network network =
      build_network({.name = "mlp", .embedding_sizes = {8}, .hidden = {16}}, shape);
  const std::vector<float> targets(kRows, 1);
  for (const u64 length : {1, 1000}) {
    std::vector<u64> offsets;
    for (u64 row = 0; row <= kRows; ++row) offsets.push_back(row * length);
    std::vector<u32> ids(kRows * length);
    for (u64 i = 0; i < ids.size(); ++i) ids[i] = i % shape.ids.table_rows[0];
    const Dataset data{.rows = kRows, .bags = {{offsets, ids}}, .targets = targets};
    const TrainerSettings settings{.learner = {.batch_size = kRows}};

    const auto device = open_device("cpu", {.threads = 1});
    Trainer(*device, network, Weights(*device, network), data, {}, settings).advance();
    const auto taken = static_cast<double>(device->status().peak_allocated_bytes);
    const auto estimate = static_cast<double>(Trainer::estimate_bytes(
        network, *make_row_set(network, data, {}, settings.learner), settings));
    INFO("bags of " << length);
    CHECK(estimate >= 0.95 * taken);
    CHECK(estimate <= 2 * taken);
  }
}

TEST_CASE("a frozen table has no optimizer state") {
  const auto device = open_device("cpu", {.threads = 1});
  Network network = ToyTask(Task::binary, 1).network("mlp");
  const OptimizerGroup adam{{.kind = OptimizerKind::adam}};
  const OptimizerSettings settings{adam, adam};
  const auto state_elements = [&] {
    u64 elements = 0;
    for (const NamedMatrix& matrix :
         Optimizer(*device, network, Weights(*device, network), settings).state())
      elements += matrix.rows * matrix.columns;
    return elements;
  };
  const u64 elements = state_elements();
  const u64 bytes = Optimizer::state_bytes(network, settings);

  network.freeze({0}, 0);
  const auto& table = network.table_sets()[0].shapes[0];
  const u64 moments = 2 * table.rows * table.width;
  CHECK(state_elements() == elements - moments);
  CHECK(Optimizer::state_bytes(network, settings) == bytes - moments * sizeof(float));
}

}  // namespace weft::test
