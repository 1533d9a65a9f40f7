#include <cmath>
#include <numeric>

#include "weft/models/layers.h"
#include "weft/models/layers/stored_layers.h"
#include "weft/models/predictor.h"
#include "weft/models/sequence_layers.h"
#include "weft/models/trainer.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"
#include "weft/tests/models/slope.h"

namespace weft::test {
namespace {

constexpr u32 kSymbols = 6;

/// A row has an id, a number that means nothing and its position. Its label is whether the id
/// before was odd.
struct Echoes {
  explicit Echoes(const std::vector<u32>& lengths) {
    const Random random(lengths.size());
    for (const u32 length : lengths) {
      for (u32 position = 0; position < length; ++position) {
        labels.push_back(position > 0 && ids.back() % 2 == 1 ? 1 : 0);
        numbers.push_back(random.stream(1).symmetric(ids.size(), 1));
        numbers.push_back(static_cast<float>(position));
        ids.push_back(static_cast<u32>(random.bits(ids.size()) % kSymbols));
      }
    }
  }

  Dataset rows(u64 first = 0, u64 count = std::dynamic_extent) const {
    count = std::min<u64>(count, ids.size() - first);
    return {.rows = count,
            .ids = std::span(ids).subspan(first, count),
            .numbers = std::span(numbers).subspan(2 * first, 2 * count),
            .targets = std::span(labels).subspan(first, count)};
  }

  std::vector<u32> ids;
  std::vector<float> numbers;
  std::vector<float> labels;
};

/// It has each layer that is made for sequence models, around one of the two kinds or neither.
Network echo_network(std::string_view kind, float dropout = 0) {
  Network network({.ids = {{kSymbols}, {IdField()}}, .numbers = 2});
  const Value positions = layers::columns(network, network.numbers(), 1, 1);
  const Value noise =
      layers::piecewise_linear(network, layers::columns(network, network.numbers(), 0, 1), 2);
  Value x = layers::embed_dense(
      network, "input", network.add_tables("embedding", {8}, 0.5F),
      layers::layer_norm(network, "noise", layers::concatenate(network, {noise, positions})),
      {.units = 12, .relu = kind == "lstm"});
  if (kind != "lstm") x = layers::layer_norm(network, "norm", x, {.dropout = dropout});
  Value mixed;
  if (kind == "lstm") mixed = layers::lstm(network, "mixer", x, positions, 12);
  if (kind == "attention") mixed = layers::attention(network, "mixer", x, positions, {.window = 3});
  x = layers::layer_norm(network, "last", layers::add(network, {x, mixed}), {.learned = false});
  x = layers::unit_length(network, layers::columns(network, x, 2, 9));
  layers::dense(network, "output", x, {.units = 1});
  return network;
}

constexpr std::array kSequenceKinds{"attention", "lstm"};

}  // namespace

TEST_CASE("the gradients of layers on sequences match finite differences, on every backend") {
  const auto cpu = open_device("cpu", {.threads = 1});
  const Echoes echoes({4, 1, 7, 2, 21});
  for (const std::string kind : kSequenceKinds) {
    INFO(kind);
    Slope slope(*cpu, echo_network(kind, 0.25F), echoes.rows(), LossKind::logistic, 1);
    slope.check_finite_differences();
    on_each_backend([&](Device& device) {
      check_same_gradients(
          slope, Slope(device, echo_network(kind, 0.25F), echoes.rows(), LossKind::logistic, 1));
    });
  }
}

TEST_CASE("an LSTM on embeddings has the same gradients if it multiplies each distinct id once") {
  const auto network = [](bool on_tables) {
    Network made({.ids = {{kSymbols}, {IdField()}}, .numbers = 2});
    const Value positions = layers::columns(made, made.numbers(), 1, 1);
    const TableSet tables = made.add_tables("embedding", {5}, 0.5F);
    const Value states =
        on_tables ? layers::embed_lstm(made, "lstm", tables, positions, 7)
                  : layers::lstm(made, "lstm", layers::embed(made, tables), positions, 7);
    layers::dense(made, "output", states, {.units = 1});
    return made;
  };
  const Echoes echoes({4, 1, 9});
  const auto cpu = open_device("cpu", {.threads = 1});
  const Slope expected(*cpu, network(false), echoes.rows(), LossKind::logistic, 1);
  on_each_backend([&](Device& device) {
    for (const FirstLayer form : {FirstLayer::each_sample, FirstLayer::each_distinct_id})
      check_same_gradients(
          expected, Slope(device, network(true), echoes.rows(), LossKind::logistic, 1, form));
  });
}

TEST_CASE("a sequence is predicted alike alone, cut short and among others") {
  const auto device = open_device("cpu", {.threads = 2});
  // More rows than a batch holds, and none of its sizes ends where a sequence does.
  const Echoes echoes(std::vector<u32>(2400, 7));
  for (const std::string kind : kSequenceKinds) {
    INFO(kind);
    const Network network = echo_network(kind);
    const Weights weights(*device, network);
    weights.initialize(*device, network, 1);
    Predictor predictor(*device, network, weights, Task::binary);
    const std::vector<double> all = predictor.predict(echoes.rows());
    for (const u64 first : {0, 7 * 2340, 7 * 2399}) {
      const std::vector<double> own = predictor.predict(echoes.rows(first, 5));
      for (u64 i = 0; i < own.size(); ++i)
        CHECK(own[i] == doctest::Approx(all[2 * first + i]).epsilon(1e-5));
    }
    CHECK_THROWS_WITH(predictor.predict(echoes.rows(3, 9)),
                      doctest::Contains("row 0 has the position 3"));
  }
}

TEST_CASE("a trainer keeps sequences whole, and learns from the row before on every backend") {
  const Echoes echoes(std::vector<u32>(25, 5));
  for (const std::string kind : kSequenceKinds) {
    INFO(kind);
    const Network network = echo_network(kind);
    const auto losses = [&](Device& device, const Dataset& rows, u64 batch_size, u64 epochs) {
      const Weights weights(device, network);
      weights.initialize(device, network, 1);
      Trainer trainer(device, network, weights, rows, {},
                      {.learner = {.optimizer = {.dense = {{OptimizerKind::adam}, 0.03F}},
                                   .batch_size = batch_size},
                       .epochs = epochs});
      std::vector<double> each;
      while (!trainer.done()) each.push_back(trainer.advance().value().train_loss);
      return each;
    };
    const auto cpu = open_device("cpu", {.threads = 1});
    CHECK(losses(*cpu, echoes.rows(), 50, 60).back() < 0.1);
    const double expected = losses(*cpu, echoes.rows(), 50, 2).back();
    on_each_backend([&](Device& device) {
      CHECK(losses(device, echoes.rows(), 50, 2).back() == doctest::Approx(expected).epsilon(1e-3));
    });
    CHECK_THROWS_WITH(losses(*cpu, echoes.rows(), 32, 1),
                      doctest::Contains("would cut the sequences"));
    CHECK_THROWS_WITH(losses(*cpu, echoes.rows(0, 52), 50, 1),
                      doctest::Contains("differ in length"));
  }
}

TEST_CASE("a model's file holds the layers that take each row alone") {
  const auto device = open_device("cpu", {.threads = 1});
  const Network network = echo_network("neither");
  const Network stored =
      network_from_json(layers_json(network), network.input(), network.table_names());
  const Weights weights(*device, network);
  weights.initialize(*device, network, 1);
  const Echoes echoes({9});
  CHECK(Predictor(*device, stored, weights, Task::binary).predict(echoes.rows()) ==
        Predictor(*device, network, weights, Task::binary).predict(echoes.rows()));
  CHECK_THROWS_WITH(layers_json(echo_network("lstm")), doctest::Contains("takes sequences"));
}

TEST_CASE("layers on sequences refuse what they cannot take") {
  Network network({.numbers = 6});
  const Value x = network.numbers();
  const Value positions = layers::columns(network, x, 5, 1);
  CHECK_THROWS_WITH(layers::columns(network, x, 5, 2), doctest::Contains("2 from column 5 of 6"));
  CHECK_THROWS_WITH(layers::attention(network, "a", x, positions, {.heads = 4}),
                    doctest::Contains("4 heads cannot share a width of 6"));
  CHECK_THROWS_WITH(layers::attention(network, "a", x, positions, {.window = 0}),
                    doctest::Contains("the window must be"));
  CHECK_THROWS_WITH(layers::lstm(network, "b", x, x, 4),
                    doctest::Contains("one of the input's numbers"));

  const auto device = open_device("cpu", {.threads = 1});
  const Network echo = echo_network("lstm");
  const Echoes echoes({3, 3});
  Learner learner(*device, echo, Weights(*device, echo), echoes.rows(), {.batch_size = 3});
  CHECK_THROWS_WITH(learner.step(0, std::array<u64, 3>{0, 1, 4}),
                    doctest::Contains("row 2 of the batch has the position 1"));
}

}  // namespace weft::test
