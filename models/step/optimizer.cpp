#include "weft/models/optimizer.h"

#include <algorithm>
#include <cmath>

#include "weft/ops/step/fused_queue.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

Optimizer::Optimizer(Device& device, const Network& network, Weights weights,
                     OptimizerSettings settings)
    : network_(&network), weights_(std::move(weights)), settings_(settings) {
  const u32 dense_states = state_count(settings.dense.rule.kind);
  if (dense_states > 0) dense_first_ = zeros(device, 1, network.dense_elements());
  if (dense_states > 1) dense_second_ = zeros(device, 1, network.dense_elements());
  const auto is_fp16 = [](const Tables& tables) { return tables.type() == ElementType::fp16; };
  if (std::ranges::any_of(weights_.tables, is_fp16))
    overflows_ = zeros(device, weights_.tables.size(), network.table_names().size());
  host_overflows_.resize(overflows_.size());
  make_table_states(network.table_host() ? *network.table_host() : device);
  if (settings.clip_norm > 0)
    norm_partials_ = zeros(device, 1, (weights_.tables.size() + 1) * kNormPartials);
}

void Optimizer::make_table_states(Device& device) {
  const OptimizerKind kind = settings_.tables.rule.kind;
  table_states_.clear();
  for (const Tables& tables : weights_.tables) {
    TableState& state = table_states_.emplace_back();
    if (state_count(kind) > 0)
      state.first = tables.state_like(device, kind == OptimizerKind::rowwise_adagrad);
    if (state_count(kind) > 1) state.second = tables.state_like(device);
    if (tables.type() == ElementType::fp16)
      state.overflows = overflows_.slice_rows(table_states_.size() - 1, 1);
  }
  table_updates_ = std::make_unique<TableUpdate[]>(table_states_.size());
}

Optimizer Optimizer::for_cache(Device& device, Weights cache) const {
  Optimizer other = *this;
  other.weights_ = std::move(cache);
  other.make_table_states(device);
  return other;
}

void Optimizer::average_into(const Weights& average) {
  const std::vector<Tensor> live = weights_.buffers();
  for (const Tensor& buffer : average.buffers())
    averaged_.emplace_back(live.at(averaged_.size()), buffer);
}

u64 Optimizer::state_bytes(const Network& network, const OptimizerSettings& settings) {
  u64 elements = state_count(settings.dense.rule.kind) * network.dense_elements();
  const OptimizerKind kind = settings.tables.rule.kind;
  const bool rowwise = kind == OptimizerKind::rowwise_adagrad;
  for (const Network::TableSetInfo& set : network.table_sets()) {
    for (const auto& [rows, width, frozen] : set.shapes) {
      if (!frozen) elements += checked_product(rows, rowwise ? 1 : u64{width} * state_count(kind));
    }
  }
  return checked_product(elements, Tensor::kElementBytes);
}

void Optimizer::prepare(StepControls& controls, u64 steps_done, float rate_factor,
                        float gradient_scale) const {
  const auto correction = [&](double beta) {
    return static_cast<float>(1 / (1 - std::pow(beta, static_cast<double>(steps_done + 1))));
  };
  const auto control = [&](const OptimizerGroup& group) {
    return UpdateControl{group.learning_rate * rate_factor, gradient_scale,
                         correction(group.rule.beta1), correction(group.rule.beta2)};
  };
  controls.dense = control(settings_.dense);
  controls.tables = control(settings_.tables);
  controls.dropout.step = static_cast<u32>(steps_done);
}

void Optimizer::clip(Workspace& space) {
  const auto partials = [&](u64 index) {
    return norm_partials_.view(index * kNormPartials, 1, kNormPartials);
  };
  space.ops().finish_gradients();
  square_sums(space.device(), space.dense_gradient(), partials(0));
  for (u32 set = 0; set < table_states_.size(); ++set) {
    const Tensor unsummed = std::exchange(space.unsummed_gradient({set}), Tensor());
    if (unsummed) space.embedding({set}).sum_gradients(unsummed);
    space.embedding({set}).square_sums(partials(set + 1));
  }
  clip_gradients(space.device(), norm_partials_, settings_.clip_norm,
                 space.batch().update_controls());
}

void Optimizer::update(Workspace& space) {
  for (const auto& [live, average] : averaged_) {
    static_cast<FusedQueue&>(space.ops())
        .average(live, average, space.batch().average_share(), space.batch().dropout_control());
  }
  if (norm_partials_) clip(space);
  const Tensor controls = space.batch().update_controls();
  for (u32 set = 0; set < table_states_.size(); ++set) {
    table_states_[set].step = space.batch().dropout_control();
    table_updates_[set] = {&space.embedding({set}), &table_states_[set],
                           space.unsummed_gradient({set})};
  }
  space.ops().update({.rule = settings_.dense.rule,
                      .control = controls.slice_rows(0, 1),
                      .weights = weights_.dense,
                      .first = dense_first_,
                      .second = dense_second_},
                     settings_.tables.rule, controls.slice_rows(1, 1),
                     {table_updates_.get(), table_states_.size()});
}

void Optimizer::check_range(Device& device) {
  if (!overflows_) return;
  download(device, overflows_, host_overflows_.data());
  for (u64 index = 0; index < host_overflows_.size(); ++index) {
    if (host_overflows_[index] == 0) continue;
    fail(ErrorCode::diverged,
         "training diverged: table {} has a value beyond ±65504, which fp16 cannot hold. Lower "
         "--table-lr, set --clip, or use --table-precision fp32",
         shown(network_->table_sets()[index / overflows_.columns()].name + "." +
               network_->table_names()[index % overflows_.columns()]));
  }
}

std::vector<NamedMatrix> Optimizer::state() const {
  Weights first;
  Weights second;
  first.dense = dense_first_;
  second.dense = dense_second_;
  for (const TableState& state : table_states_) {
    first.tables.push_back(state.first);
    second.tables.push_back(state.second);
  }
  std::vector<NamedMatrix> all = first.matrices(*network_, "first.");
  for (NamedMatrix& matrix : second.matrices(*network_, "second."))
    all.push_back(std::move(matrix));
  return all;
}

}  // namespace weft
