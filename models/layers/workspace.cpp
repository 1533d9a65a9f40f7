#include "weft/models/workspace.h"

#include <algorithm>

#include "weft/ops/checks.h"
#include "weft/ops/dense/halves.h"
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

/// Null for the batch's numbers, and for the rows that a dense layer looks up for itself.
const Layer* maker_of(const Network& network, Value value) {
  const auto layer = std::ranges::find(network.layers(), value.index,
                                       [](const Layer& each) { return each.output.index; });
  return layer == network.layers().end() ? nullptr : &*layer;
}

/// Null unless just one layer reads the value, once.
const Layer* only_reader(const Network& network, Value value) {
  const Layer* reader = nullptr;
  u64 uses = 0;
  for (const Layer& layer : network.layers()) {
    const u64 reads = std::ranges::count(layer.inputs, value.index, &Value::index) +
                      (layer.looked_up.index == value.index ? 1 : 0);
    if (reads > 0) reader = &layer;
    uses += reads;
  }
  return uses == 1 ? reader : nullptr;
}

/// A lookup or its pairs that nothing but one concatenation reads can be written there directly.
bool can_lie_in_place(const Network& network, Value part) {
  const Layer* maker = maker_of(network, part);
  return maker != nullptr && (maker->kind == "embed" || maker->kind == "pair_dots") &&
         only_reader(network, part) != nullptr;
}

/// A term can share its sum's memory if its layer's backward pass neither reads it nor changes its
/// gradient.
bool can_lie_in_sum(const Network& network, Value term) {
  const Layer* maker = maker_of(network, term);
  return maker != nullptr && maker->queues_ops && !maker->rectified && !maker->drops &&
         (maker->kind == "dense" || maker->kind == "embed_add" || maker->kind == "add") &&
         only_reader(network, term) != nullptr;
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
    if (const auto type = half_type(device)) halves_ = std::make_shared<HalfCopies>(device, *type);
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

bool Workspace::multiplies_halves(Parameter weights) const {
  const Network::ParameterInfo& info = network_->parameters()[weights.index];
  return halves_ && static_cast<FusedQueue&>(*ops_).gains_from_halves(info.rows, info.columns);
}

Tensor Workspace::in_halves(const Tensor& tensor) {
  if (is_halves(tensor)) return tensor;
  ops_->flush();
  const bool is_parameter = &tensor.buffer() == &weights_.dense.buffer();
  return halves_->of(tensor, is_parameter ? tensor.rows() : batch_.capacity().samples);
}

// Only a product on halves may read it, and one op that can round it must make it.
bool Workspace::can_be_halves(Value value) const {
  const Layer* reader = only_reader(*network_, value);
  if (!halves_ || reader == nullptr || reader->kind != "dense" || !reader->queues_ops) return false;
  const auto looks_up_halves = [&](const Layer& layer) {
    return embeddings_[layer.tables.value().index].writes_halves();
  };
  // A dense layer's parameters are the weights on its tables, those on its input, and its bias.
  if (reader->looked_up.index == value.index)
    return multiplies_halves(reader->parameters.front()) && looks_up_halves(*reader);
  const Layer* maker = maker_of(*network_, value);
  if (!multiplies_halves(reader->parameters.end()[-2]) || maker == nullptr ||
      maker->kind != "dense" || !maker->queues_ops || maker->drops ||
      maker->parameters.size() != 2) {
    return false;
  }
  const std::optional<bool> projected = maker->tables ? projected_[maker->tables->index] : false;
  return (projected == true || multiplies_halves(maker->parameters.front())) &&
         (projected == false || looks_up_halves(*maker));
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
    if (can_be_halves(value))
      values_[index] = padded_halves(*device_, halves_->type(), samples, value.width);
    all += (copies(index) - (values_[index] ? 1 : 0)) *
           round_up(checked_product(samples, strides[index]), kValueAlignment);
  }
  // A fused launch can name only a few buffers, so the values share one if the device allows.
  const bool shared =
      options_.fused && all <= device_->info().max_buffer_bytes / Tensor::kElementBytes;
  const Tensor arena = shared ? zeros(*device_, 1, all) : Tensor();
  u64 used = 0;
  const auto reserve = [&](u32 index) {
    const Tensor rows = shared ? arena.view(used, samples, strides[index])
                               : make_tensor(*device_, samples, strides[index]);
    // A product may read the padding.
    if (!shared && strides[index] > network_->values()[index].width) fill(*device_, rows, 0);
    used += round_up(rows.size(), kValueAlignment);
    return rows.slice_columns(0, network_->values()[index].width);
  };
  // A concatenation or a sum comes after its parts, and so has its memory first.
  for (auto index = static_cast<u32>(values_.size() - 1); index > 0; --index) {
    if (!values_[index]) values_[index] = reserve(index);
    if (copies(index) == 2 && !gradients_[index]) gradients_[index] = reserve(index);
    place_parts(index);
  }
}

void Workspace::place_parts(u32 whole) {
  for (const Layer& layer : network_->layers()) {
    if (layer.output.index != whole) continue;
    for (const Value term : layer.inputs) {
      if (layer.kind != "add" || !can_lie_in_sum(*network_, term)) continue;
      if (term.index == layer.inputs.front().index) values_[term.index] = values_[whole];
      gradients_[term.index] = gradients_[whole];
    }
    if (layer.kind != "concatenate") continue;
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
  if (halves_) halves_->forget();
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
