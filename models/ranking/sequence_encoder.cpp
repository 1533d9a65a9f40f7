#include "weft/models/ranking/sequence_encoder.h"

#include <algorithm>

#include "weft/models/inference/forward_passes.h"
#include "weft/models/layers.h"
#include "weft/models/ranking/tower.h"
#include "weft/models/sequence_layers.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/interrupt.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Heads of about 32 elements.
u32 heads_in(u32 width) {
  u32 heads = std::max(width / 32, 1U);
  while (width % heads != 0) ++heads;
  return heads;
}

Network encoder_network(const TrainOptions& complete) {
  const u32 width = tower_width(complete);
  Network network({.numbers = width + 1});
  const Value items = layers::columns(network, network.numbers(), 0, width);
  add_sequence_blocks(network, "encoder.", items,
                      layers::columns(network, network.numbers(), width, 1), complete);
  return network;
}

}  // namespace

bool is_sequence_model(const TrainOptions& options) {
  return is_one_of(model_name(options), "attention lstm");
}

Value add_sequence_blocks(Network& network, const std::string& prefix, Value items, Value positions,
                          const TrainOptions& complete) {
  const u32 width = tower_width(complete);
  const auto window = static_cast<u32>(complete.ranking.window.value());
  const auto dropout = static_cast<float>(complete.dropout.value());
  // With no weights, this norm makes a stored unit vector stand for the item tower's output.
  Value x =
      layers::layer_norm(network, prefix + "items", items, {.learned = false, .dropout = dropout});
  const auto add_branch = [&](const std::string& name, Value branch) {
    x = layers::add(
        network, {x, layers::dense(network, name, branch, {.units = width, .dropout = dropout})});
  };
  for (u64 block = 0; block < complete.ranking.blocks.value(); ++block) {
    const std::string name = fmt::format("{}block{}.", prefix, block);
    const Value input = block == 0 ? x : layers::layer_norm(network, name + "norm", x, {});
    add_branch(name + "mixed",
               model_name(complete) == "lstm"
                   ? layers::lstm(network, name + "lstm", input, positions, width)
                   : layers::attention(network, name + "attention", input, positions,
                                       {.heads = heads_in(width), .window = window}));
    const Value normed = layers::layer_norm(network, name + "hidden_norm", x, {});
    add_branch(name + "output", layers::dense(network, name + "hidden", normed,
                                              {.units = 2 * u64{width}, .relu = true}));
  }
  return x;
}

SequenceEncoder::SequenceEncoder(const TrainOptions& complete)
    : network(encoder_network(complete)),
      start(network.add_parameter("encoder.start", 1, tower_width(complete), 0)),
      window(complete.ranking.window.value()) {}

void SequenceEncoder::add_states(Device& host, const NamedMatrix& items, const Histories& histories,
                                 u64 first, float sign, std::span<float> vectors) const {
  constexpr u64 kRowsAtOnce = 2048;
  const u64 width = items.columns;
  const u64 count = vectors.size() / width;
  const auto length_of = [&](u64 row) {
    return std::min(histories.count(first + row) + 1, window);
  };
  u64 capacity = 0;
  for (u64 row = 0; row < count && capacity < kRowsAtOnce; ++row) capacity += length_of(row);
  if (capacity >= kRowsAtOnce) capacity = std::max(capacity, window);
  if (capacity == 0) return;
  ForwardPasses passes(host, network, weights, {capacity});
  std::vector<float> numbers(capacity * (width + 1));
  const float* const start_vector = weights.parameter(network, start).host_data();
  for (u64 begin = 0, end = 0; begin < count; begin = end) {
    InterruptScope::check();
    u64 rows = 0;
    for (; end < count && rows + length_of(end) <= capacity; ++end) {
      const std::span<const u32> history = histories.items_of(first + end);
      const u64 length = length_of(end);
      for (u64 position = 0; position < length; ++position) {
        const std::span row(&numbers[rows++ * (width + 1)], width + 1);
        if (const u64 age = length - position; age > history.size()) {
          std::copy_n(start_vector, width, row.begin());
        } else {
          items.read(host, history[history.size() - age] * width, row.first(width));
        }
        row.back() = static_cast<float>(position);
      }
    }
    const Dataset packed{.rows = rows, .numbers = std::span(numbers).first(rows * (width + 1))};
    passes.run(packed, 0, rows, [&](u64, std::span<const float> states) {
      u64 passed = 0;
      for (u64 row = begin; row < end; ++row) {
        passed += length_of(row) * width;
        for (u64 j = 0; j < width; ++j)
          vectors[row * width + j] += sign * states[passed - width + j];
      }
    });
  }
}

std::vector<float> SequenceEncoder::blank_state(Device& host) const {
  const std::vector<float> blank(network.input().numbers);
  std::vector<float> state;
  ForwardPasses(host, network, weights, {1})
      .run({.rows = 1, .numbers = blank}, 0, 1,
           [&](u64, std::span<const float> found) { state.assign(found.begin(), found.end()); });
  return state;
}

std::shared_ptr<const SequenceEncoder> trained_encoder(Device& host, const TrainOptions& complete,
                                                       Device& holder, const Tensor& dense,
                                                       std::span<const float> start) {
  auto encoder = std::make_shared<SequenceEncoder>(complete);
  encoder->weights = Weights(host, encoder->network);
  const u64 count = encoder->network.parameters().back().offset;
  download(holder, dense.view(0, 1, count), encoder->weights.dense.host_data());
  std::ranges::copy(start, encoder->weights.dense.host_data() + count);
  return encoder;
}

}  // namespace weft
