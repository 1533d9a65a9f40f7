#include <cmath>

#include "weft/models/image_layers.h"
#include "weft/models/layers.h"
#include "weft/models/model.h"
#include "weft/models/trainer.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"

namespace weft::test {
namespace {

constexpr ImageShape kImage{8, 8};

/// Faint noise with one bright line. The class says whether it runs across, down or diagonally.
struct Lines {
  explicit Lines(u64 rows) : pixels(rows * kImage.size()), labels(rows) {
    const Random random(rows);
    for (u64 i = 0; i < pixels.size(); ++i) pixels[i] = 0.25F * random.uniform(i);
    for (u64 row = 0; row < rows; ++row) {
      const u64 place = random.stream(1).bits(row) % 8;
      for (u64 i = 0; i < 8; ++i) {
        const u64 at[] = {place * 8 + i, i * 8 + place, i * 8 + (i + place) % 8};
        pixels[row * kImage.size() + at[row % 3]] = 1;
      }
      labels[row] = static_cast<float>(row % 3);
    }
  }

  Dataset dataset() const { return {.rows = labels.size(), .numbers = pixels, .targets = labels}; }

  std::vector<float> pixels;
  std::vector<float> labels;
};

Network line_network(u32 filters = 16) {
  Network network({.numbers = kImage.size()});
  layers::Image x{network.numbers(), kImage};
  x = layers::convolution(network, "first", x, {filters, {.size = 3, .padding = 1}, true});
  x = layers::convolution(network, "second", x, {filters, {.size = 3, .padding = 1}, true});
  layers::dense(network, "output", layers::max_pool(network, x).value, {.units = 3});
  return network;
}

/// Each epoch's loss, in ten steps.
std::vector<double> train_lines(Device& device, const Network& network, const Weights& weights) {
  const Lines lines(150);
  weights.initialize(device, network, 1);
  Trainer trainer(device, network, weights, lines.dataset(), {},
                  {.learner = {.loss = LossKind::softmax,
                               .optimizer = {.dense = {{OptimizerKind::sgd}, 0.1F}},
                               .batch_size = 16},
                   .epochs = 6});
  std::vector<double> losses;
  while (!trainer.done()) losses.push_back(trainer.advance().value().train_loss);
  return losses;
}

}  // namespace

TEST_CASE("a convolutional network learns, and alike on every backend") {
  const Network network = line_network();
  const auto cpu = open_device("cpu", {.threads = 1});
  const std::vector<double> expected = train_lines(*cpu, network, Weights(*cpu, network));
  CHECK(expected.back() < expected.front() / 4);
  on_each_backend([&](Device& device) {
    if (device.options().portable_kernels) return;
    const Weights weights(device, network);
    const std::vector<double> losses = train_lines(device, network, weights);
    for (u64 i = 0; i < losses.size(); ++i) CHECK(std::abs(losses[i] / expected[i] - 1) < 1e-3);
    if (device.host() != nullptr) CHECK(losses == expected);
    const Lines unseen(90);
    Predictor predictor(device, network, weights, Task::multiclass);
    CHECK(predictor.evaluate(unseen.dataset()).accuracy.value() > 0.95);
  });
}

TEST_CASE("image layers refuse shapes that cannot be right") {
  Network network({.numbers = 12});
  CHECK_FAILS_WITH(layers::convolution(network, "a", {network.numbers(), {3, 3}}, {4}),
                   "layer a: 12 values are not an image of 3x3x1");
  CHECK_FAILS_WITH(layers::convolution(network, "a", {network.numbers(), {2, 6}}, {4}),
                   "a window of 3 does not fit an image of 2x6");
  CHECK_FAILS_WITH(layers::max_pool(network, {network.numbers(), {1, 6, 2}}), "does not fit");
}

TEST_CASE("a network's weights load as they were saved, and only into that network") {
  const auto cpu = open_device("cpu");
  const Network network = line_network(2);
  const Weights weights(*cpu, network);
  weights.initialize(*cpu, network, 7);
  const TempDir dir;
  const std::string path = dir.path("lines.safetensors");
  weights.save(*cpu, network, path);
  on_each_backend([&](Device& device) {
    CHECK(download(device, Weights::load(device, network, path).dense) ==
          download(*cpu, weights.dense));
  });
  const Weights first = Weights::load(*cpu, network, WEFT_TEST_FILES "/weights-v1.safetensors");
  CHECK(download(*cpu, first.parameter(network, {2})) ==
        download(*cpu, weights.parameter(network, {2})));
  CHECK_FAILS_WITH(Weights::load(*cpu, line_network(3), path), "first.weight 9x2");
  CHECK_FAILS_WITH(Model::load(path, cpu), "open it with Weights::load");
  std::string bytes = read_file(path);
  bytes[bytes.size() - 20] ^= 1;
  CHECK_FAILS_WITH(Weights::load(*cpu, network, dir.write("altered", bytes)), "checksum");
}

}  // namespace weft::test
