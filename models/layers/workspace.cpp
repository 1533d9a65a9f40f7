#include "weft/models/workspace.h"

#include <algorithm>

#include "weft/ops/step/fused_queue.h"
#include "weft/ops/step/host_queue.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr u64 kValueAlignment = 64;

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

bool lies_in_another(const Network& network, Value value) {
  return can_lie_in_place(network, value) &&
         std::ranges::any_of(network.layers(), [&](const Layer& layer) {
           return layer.kind == "concatenate" &&
                  std::ranges::count(layer.inputs, value.index, &Value::index) > 0;
         });
}

/// Rows that start on 16 bytes suit a GPU's loads and its library's products.
u64 padded_stride(const Network& network, Value value) {
  bool is_read = false;
  for (const Layer& layer : network.layers()) {
    const bool reads = std::ranges::count(layer.inputs, value.index, &Value::index) > 0 ||
                       layer.looked_up.index == value.index;
    if ((reads || layer.output.index == value.index) && !layer.takes_strides) return value.width;
    is_read |= reads;
  }
  return is_read && value.width > 4 ? round_up(value.width, 4) : value.width;
}

}  // namespace

Workspace::Workspace(Device& device, const Network& network, Weights weights,
                     BatchCapacity capacity, WorkspaceOptions options)
    : device_(&device),
      network_(&network),
      weights_(std::move(weights)),
      options_(std::move(options)),
      batch_(device, network.input(), std::move(capacity)),
      unsummed_(network.table_sets().size()),
      values_(network.values().size()),
      gradients_(network.values().size()),
      written_(network.values().size()) {
  require(weights_.dense.size() == network.dense_elements() &&
              weights_.tables.size() == network.table_sets().size(),
          "workspace: the weights belong to another network");
  options_.fused &= device.host() == nullptr;
  const u64 gradients = options_.training ? network.dense_elements() : 0;
  if (options_.fused) {
    ops_ = std::make_shared<FusedQueue>(device, batch_.ids(), gradients);
  } else if (device.host() != nullptr && !options_.needs_row_gradients) {
    ops_ = std::make_shared<HostQueue>(device, gradients);
  } else {
    ops_ = std::make_shared<OpQueue>(device, gradients);
  }
  if (options_.training) dense_gradient_ = ops_->dense_gradient();
  if (options_.commit_typical) options_.commit_typical(batch_);
  for (u32 set = 0; set < weights_.tables.size(); ++set) add_embedding({set});
  // It may refer to what its caller holds.
  options_.commit_typical = nullptr;
  reserve_values();
  scratch_ = make_tensor(device, 1, scratch_elements(network, batch_.capacity().samples));
}

void Workspace::add_embedding(TableSet set) {
  const Network::TableSetInfo& info = network_->table_sets()[set.index];
  if (!info.use)
    fail(ErrorCode::invalid_argument, "network: no layer reads tables '{}'", info.name);
  EmbeddingOptions use = *info.use;
  use.trainable = options_.training;
  use.needs_row_gradients = options_.needs_row_gradients;
  use.batch_is_typical = bool{options_.commit_typical};
  if (options_.fused && options_.first_layer == FirstLayer::each_sample) use.projected_width = 0;
  const Tables& tables = weights_.tables[set.index];
  const u64 width = embeddings_.emplace_back(*device_, batch_.ids(), tables, use).width();
  projected_.emplace_back();
  if (!use.batch_is_typical) return;

  // A product that shares its neighbours' launch beats the five launches of a projection.
  const bool is_light = options_.fused && options_.first_layer == FirstLayer::by_cost &&
                        static_cast<FusedQueue&>(*ops_).is_light(width, use.projected_width);
  const bool projected = !is_light && projects(set);
  projected_.back() = projected;
  if (projected || use.projected_width == 0) return;
  use.projected_width = 0;
  embeddings_.pop_back();
  embeddings_.emplace_back(*device_, batch_.ids(), tables, use);
}

void Workspace::reserve_values() {
  const u64 samples = batch_.capacity().samples;
  const auto copies = [&](u32 index) {
    return options_.training && network_->values()[index].needs_gradient ? 2U : 1U;
  };
  std::vector<u64> strides(values_.size());
  u64 all = 0;
  for (u32 index = 1; index < values_.size(); ++index) {
    const Value value{index, network_->values()[index].width};
    if (lies_in_another(*network_, value)) continue;
    strides[index] = options_.fused ? padded_stride(*network_, value) : value.width;
    all += copies(index) * round_up(checked_product(samples, strides[index]), kValueAlignment);
  }
  // A fused launch can name only a few buffers, so the values share one if the device allows.
  const bool shared =
      options_.fused && all <= device_->info().max_buffer_bytes / Tensor::kElementBytes;
  const Tensor arena = shared ? make_tensor(*device_, 1, all) : Tensor();
  u64 used = 0;
  const auto reserve = [&](u32 index) {
    const Tensor rows = shared ? arena.view(used, samples, strides[index])
                               : make_tensor(*device_, samples, strides[index]);
    used += round_up(rows.size(), kValueAlignment);
    return rows.slice_columns(0, network_->values()[index].width);
  };
  // A concatenation comes after its parts, and so has its memory first.
  for (auto index = static_cast<u32>(values_.size() - 1); index > 0; --index) {
    if (values_[index]) continue;
    values_[index] = reserve(index);
    if (copies(index) == 2) gradients_[index] = reserve(index);
    place_parts(index);
  }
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
  const std::vector<u64> uses = capacity.uses(network.input().ids);
  for (std::size_t table = 0; table < uses.size(); ++table) {
    // The plan: a use is an id, a slot number, an entry of the list and two keys of the sort.
    constexpr u64 kWordsForUse = 7;
    constexpr u64 kWordsForSlot = 6;
    const u64 slots = std::min(network.input().ids.table_rows[table], uses[table]);
    if (training) elements += kWordsForUse * uses[table] + kWordsForSlot * slots;
    for (const Network::TableSetInfo& set : network.table_sets())
      elements += slots * (set.shapes[table].width + (set.use ? set.use->projected_width : 0));
  }
  return checked_product(elements, Tensor::kElementBytes);
}

Tensor Workspace::forward() {
  for (const Layer& layer : network_->layers()) {
    if (!layer.queues_ops) ops_->flush();
    layer.forward(*this);
  }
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
      ops_->relu_backward(value(layer->output), gradient(layer->output));
    }
    if (!layer->queues_ops) ops_->flush();
    layer->backward(*this);
    finished(*layer);
  }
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
  if (const std::optional<bool> chosen = projected_[set.index]) return *chosen;
  const auto& use = network_->table_sets()[set.index].use;
  if (!use || use->projected_width == 0 || !batch_.ids().grouped()) return false;
  if (options_.first_layer != FirstLayer::by_cost) {
    return options_.first_layer == FirstLayer::each_distinct_id;
  }
  return embeddings_[set.index].projection_is_cheaper();
}

}  // namespace weft
