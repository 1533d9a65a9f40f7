#include "weft/tests/backends/training_run.h"

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

#include "weft/models/architectures.h"
#include "weft/models/predictor.h"
#include "weft/runtime/random.h"

namespace weft::test {
namespace {

constexpr u64 kRunRows = 4096;
constexpr u64 kRunBatch = 64;

Dataset planted_rows() {
  struct Columns {
    std::vector<u32> ids;
    std::vector<float> numbers;
    std::vector<float> targets;
  };
  const auto columns = std::make_shared<Columns>();
  const Random random(1);
  for (u64 row = 0; row < kRunRows; ++row) {
    const auto bits = static_cast<u32>(random.bits(row));
    columns->ids.insert(columns->ids.end(), {bits % 6, bits / 6 % 300});
    columns->numbers.push_back(random.uniform(row));
    columns->targets.push_back(static_cast<float>((bits + (row % 7 == 0 ? 1 : 0)) % 2));
  }
  return {.rows = kRunRows,
          .ids = columns->ids,
          .numbers = columns->numbers,
          .targets = columns->targets,
          .storage = columns};
}

}  // namespace

TrainingRun::TrainingRun(Device& device, const std::string& architecture, FirstLayer form,
                         u64 steps)
    : device_(&device),
      network_(build_network(
          {.name = architecture, .embedding_sizes = {10}, .hidden = {24, 12}, .dropout = 0.1F},
          {.ids = {.table_rows = {6, 300}, .fields = {{0}, {1}}}, .numbers = 1})),
      weights_(device, network_) {
  weights_.initialize(device, network_, 1);
  Learner learner(device, network_, weights_, planted_rows(),
                  {.optimizer = {.clip_norm = 1}, .batch_size = kRunBatch, .first_layer = form});
  std::vector<u64> rows;
  for (u64 step = 0; step < steps; ++step) {
    rows.resize(step % 4 == 3 ? 17 : kRunBatch);
    std::iota(rows.begin(), rows.end(), step * kRunBatch % kRunRows);
    learner.step(step, rows);
  }
  for (const StepLoss& loss : learner.take_losses()) losses_.push_back(loss.mean());
}

void TrainingRun::check_follows(const TrainingRun& on_cpu, double within) const {
  const std::vector<double>& expected = on_cpu.losses_;
  REQUIRE(losses_.size() == expected.size());
  CHECK(std::reduce(expected.end() - 4, expected.end()) < 4 * expected.front());
  for (u64 step = 0; step < losses_.size(); ++step) {
    INFO("step " << step);
    REQUIRE(std::abs(losses_[step] - expected[step]) <= within * expected[step]);
  }
}

std::vector<double> TrainingRun::predictions_on(Device& device) const {
  const Weights copied(device, network_);
  const std::vector<Tensor> sources = weights_.buffers();
  const std::vector<Tensor> targets = copied.buffers();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    REQUIRE(sources[i].same_shape(targets.at(i)));
    upload(device, targets[i], download(*device_, sources[i]).data());
  }
  return Predictor(device, network_, copied, Task::binary).predict(planted_rows());
}

}  // namespace weft::test
