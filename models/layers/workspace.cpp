#include "weft/models/workspace.h"

#include <algorithm>

#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

u64 scratch_elements(const Network& network, u64 samples) {
  u64 most = 0;
  for (const Layer& layer : network.layers()) {
    if (layer.scratch) most = std::max(most, layer.scratch(samples));
  }
  return most;
}

/// A lookup or its pairs that nothing but one concatenation reads can be written there directly.
bool can_lie_in_place(const Network& network, Value part) {
  u64 uses = 0;
  bool takes_strides = false;
  for (const Layer& layer : network.layers()) {
    uses += std::ranges::count(layer.inputs, part.index, &Value::index);
    if (layer.output.index == part.index)
      takes_strides = layer.kind == "embed" || layer.kind == "pair_dots";
  }
  return takes_strides && uses == 1;
}

}  // namespace

Workspace::Workspace(Device& device, const Network& network, Weights weights,
                     BatchCapacity capacity, WorkspaceOptions options)
    : device_(&device),
      network_(&network),
      weights_(std::move(weights)),
      options_(options),
      batch_(device, network.input(), std::move(capacity)),
      unsummed_(network.table_sets().size()),
      values_(network.values().size()),
      gradients_(network.values().size()),
      written_(network.values().size()) {
  require(weights_.dense.size() == network.dense_elements() &&
              weights_.tables.size() == network.table_sets().size(),
          "workspace: the weights belong to another network");
  for (std::size_t index = 0; index < weights_.tables.size(); ++index) {
    const Network::TableSetInfo& set = network.table_sets()[index];
    if (!set.use)
      fail(ErrorCode::invalid_argument, "network: no layer reads tables '{}'", set.name);
    EmbeddingOptions use = *set.use;
    use.trainable = options.training;
    embeddings_.emplace_back(device, batch_.ids(), weights_.tables[index], use);
  }
  const u64 samples = batch_.capacity().samples;
  // A concatenation comes after its parts, and so has its memory first.
  for (std::size_t index = values_.size() - 1; index > 0; --index) {
    if (values_[index]) continue;
    const Network::ValueInfo& info = network.values()[index];
    values_[index] = make_tensor(device, samples, info.width);
    if (options.training && info.needs_gradient)
      gradients_[index] = make_tensor(device, samples, info.width);
    place_parts(static_cast<u32>(index));
  }
  if (options.training) dense_gradient_ = zeros(device, 1, network.dense_elements());
  scratch_ = make_tensor(device, 1, scratch_elements(network, samples));
}

void Workspace::place_parts(u32 whole) {
  for (const Layer& layer : network_->layers()) {
    if (layer.output.index != whole || layer.kind != "concatenate") continue;
    u64 column = 0;
    for (const Value part : layer.inputs) {
      if (can_lie_in_place(*network_, part)) {
        values_[part.index] = values_[whole].slice_columns(column, part.width);
        if (gradients_[whole])
          gradients_[part.index] = gradients_[whole].slice_columns(column, part.width);
      }
      column += part.width;
    }
  }
}

u64 Workspace::estimate_bytes(const Network& network, const BatchCapacity& capacity,
                              bool training) {
  u64 elements =
      scratch_elements(network, capacity.samples) + (training ? network.dense_elements() : 0);
  for (const Network::ValueInfo& info : network.values()) {
    elements +=
        checked_product(capacity.samples, info.width) * (training && info.needs_gradient ? 2 : 1);
  }
  for (const Network::TableSetInfo& set : network.table_sets()) {
    const u64 projected = set.use ? set.use->projected_width : 0;
    for (const TableShape& shape : set.shapes) {
      elements += std::min(shape.rows, capacity.samples) * (shape.width + projected);
    }
  }
  return checked_product(elements, Tensor::kElementBytes);
}

Tensor Workspace::forward() {
  for (const Layer& layer : network_->layers()) layer.forward(*this);
  return value(network_->output());
}

void Workspace::backward(FunctionRef<void(const Layer&)> finished) {
  require(options_.training, "workspace: backward() needs one made for training");
  const u32 output = network_->output().index;
  std::fill(written_.begin(), written_.end(), false);
  written_[output] = true;
  for (auto layer = network_->layers().rbegin(); layer != network_->layers().rend(); ++layer) {
    const Network::ValueInfo& info = network_->values()[layer->output.index];
    if (!info.needs_gradient) continue;
    if (!written_[layer->output.index]) {
      fill(*device_, gradient(layer->output), 0);
    } else if (layer->rectified && (!info.masked_by_users || layer->output.index == output)) {
      relu_backward(*device_, value(layer->output), gradient(layer->output));
    }
    layer->backward(*this);
    finished(*layer);
  }
}

u64 Workspace::variant() const {
  u64 key = mix64(2 * batch_.samples() + (batch_.weights() ? 1 : 0));
  for (u32 set = 0; set < embeddings_.size(); ++set) key = mix64(key + (projects({set}) ? 2 : 1));
  return key;
}

Tensor Workspace::value(Value value) const {
  return value.index == 0 ? batch_.numbers() : values_[value.index].slice_rows(0, batch_.samples());
}

Tensor Workspace::gradient(Value value) const {
  const Tensor& all = gradients_[value.index];
  return all ? all.slice_rows(0, batch_.samples()) : Tensor();
}

Workspace::Gradient Workspace::claim_gradient(Value input) {
  Gradient claimed{gradient(input), written_[input.index], {}};
  if (network_->values()[input.index].masked_by_users) claimed.mask = value(input);
  written_[input.index] = true;
  return claimed;
}

Tensor Workspace::parameter_gradient(Parameter parameter) const {
  const Network::ParameterInfo& info = network_->parameters()[parameter.index];
  return dense_gradient_.view(info.offset, info.rows, info.columns);
}

bool Workspace::projects(TableSet set) const {
  const auto& use = network_->table_sets()[set.index].use;
  if (!use || use->projected_width == 0 || !batch_.ids().grouped()) return false;
  if (options_.first_layer != FirstLayer::by_cost) {
    return options_.first_layer == FirstLayer::each_distinct_id;
  }
  return embeddings_[set.index].projection_is_cheaper();
}

}  // namespace weft
