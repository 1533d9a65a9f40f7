#include "weft/models/distributed/sharded_tables.h"

#include <algorithm>

#include "weft/models/inference/forward_passes.h"
#include "weft/ops/step/op_queue.h"

namespace weft {
namespace {

/// Less than this is not worth a transfer of its own, nor cutting a fused launch in two.
constexpr u64 kLeastHandedElements = u64{1} << 16;

std::vector<u64> final_gradient_offsets(const Network& network) {
  std::vector<u64> offsets;
  u64 end = 0;
  for (const Layer& layer : network.layers()) {
    offsets.push_back(end);
    for (const Parameter parameter : layer.parameters) {
      const Network::ParameterInfo& info = network.parameters()[parameter.index];
      end = std::max(end, info.offset + info.rows * info.columns);
    }
  }
  return offsets;
}

/// All workers' rows as one sample, with a bag for each table.
BatchCapacity room_for_requests(const Network& held, const BatchCapacity& of_worker) {
  const u64 workers = held.sharing()->group.roles().workers();
  const std::vector<u64> asked = of_worker.distinct_rows(whole_network(held).input().ids);
  BatchCapacity capacity{.samples = 1};
  for (std::size_t table = 0; table < asked.size(); ++table)
    capacity.bag_ids.push_back(
        std::min(workers * asked[table], held.input().ids.table_rows[table]));
  return capacity;
}

}  // namespace

// Clipping needs the norm over all ranks, so it is not left to the optimiser.
ShardedTables::ShardedTables(const Network& held, const Weights& weights, const Weights& average,
                             const BatchCapacity& capacity, const WorkspaceOptions& options,
                             const OptimizerSettings& settings)
    : group_(held.sharing()->group),
      roles_(group_.roles()),
      held_(held),
      clip_norm_(settings.clip_norm),
      training_(held, weights, capacity, options),
      owned_(group_.holder(), held, weights, room_for_requests(held, capacity),
             {.training = true, .fused = true}),
      optimizer_(group_.holder(), held, weights, {settings.dense, settings.tables}),
      dense_sum_(group_, space().dense_gradient(), owned_.dense_gradient()),
      final_from_(final_gradient_offsets(whole_network(held))) {
  if (owned_.options().fused) optimizer_.average_into(average);
  if (clip_norm_ > 0) {
    norm_partials_ =
        zeros(group_.holder(), roles_.owners, (weights.tables.size() + 1) * kNormPartials);
  }
  if (!roles_.owns()) return;
  owned_.batch().ids().commit(1);
  std::vector<const Embedding*> sets;
  sets.reserve(weights.tables.size());
  for (u32 set = 0; set < weights.tables.size(); ++set) sets.push_back(&owned_.embedding({set}));
  training_.prepare(
      merger_.emplace(group_.holder(), owned_.batch().ids(), training_.layout(), sets));
}

u64 ShardedTables::estimate_bytes(const Network& held, const BatchCapacity& capacity) {
  const Network& whole = whole_network(held);
  const Network borrowing = whole.renumbered(capacity.distinct_rows(whole.input().ids));
  // The borrowed rows, their messages each way, and the workers' dense gradients.
  return 3 * borrowing.weight_count() * Tensor::kElementBytes +
         Workspace::estimate_bytes(whole, capacity, true) +
         Workspace::estimate_bytes(held, room_for_requests(held, capacity), true);
}

u64 ShardedTables::steps_at_once(u64 most) {
  const u64 steps = training_.steps_at_once(most);
  controls_ = make_tensor(group_.holder(), steps, owned_.batch().controls().size());
  return steps;
}

void ShardedTables::run(const PlannedSteps& steps) {
  const u64 count = steps.plans.rows();
  upload(group_.holder(), controls_.slice_rows(0, count), expected_.data());
  expected_.erase(expected_.begin(), expected_.begin() + static_cast<std::ptrdiff_t>(count));
  training_.run(steps);
}

void ShardedTables::backward() {
  const Network& network = space().network();
  const bool computes = space().batch().samples() > 0;
  u64 handed_from = network.dense_elements();
  const auto hand_over = [&](u64 first) {
    if (computes) space().ops().finish_gradients_in(first, handed_from - first);
    dense_sum_.hand_over(first, std::exchange(handed_from, first));
  };
  const auto after_layer = [&](const Layer& layer) {
    const u64 first = final_from_[&layer - network.layers().data()];
    if (first + kLeastHandedElements <= handed_from) hand_over(first);
    group_.link().progress();
  };
  if (computes) {
    space().backward(after_layer);
  } else {
    // It hands over zeros, in the pieces that the other ranks expect.
    fill(group_.device(), space().dense_gradient(), 0);
    for (auto layer = network.layers().rbegin(); layer != network.layers().rend(); ++layer) {
      if (network.values()[layer->output.index].needs_gradient) after_layer(*layer);
    }
  }
  hand_over(0);
}

// What all owners have counts on the first alone.
void ShardedTables::clip() {
  Link& link = group_.link();
  if (roles_.owns()) {
    const Tensor own = norm_partials_.slice_rows(roles_.rank, 1);
    const auto partials = [&](u64 index) {
      return own.view(index * kNormPartials, 1, kNormPartials);
    };
    const bool hides = roles_.rank > 0 && training_.layout().sharded < training_.layout().count();
    if (roles_.rank == 0) square_sums(group_.holder(), owned_.dense_gradient(), partials(0));
    if (hides) merger_->merge(training_.step(), training_.returned(), /*sharded_only=*/true);
    for (u32 set = 0; set < held_.table_sets().size(); ++set)
      owned_.embedding({set}).square_sums(partials(set + 1));
    if (hides) merger_->merge(training_.step(), training_.returned());
    for (u32 owner = 0; owner < roles_.owners; ++owner) {
      if (owner == roles_.rank) continue;
      link.send(owner, own);
      link.receive(owner, norm_partials_.slice_rows(owner, 1));
    }
  }
  link.start();
  link.finish();
  if (roles_.owns())
    clip_gradients(group_.holder(), norm_partials_, clip_norm_, owned_.batch().update_controls());
}

void ShardedTables::learn() {
  backward();
  training_.return_gradients();
  copy(group_.holder(), controls_.slice_rows(training_.step(), 1), owned_.batch().controls());
  group_.link().finish();
  dense_sum_.add();
  if (roles_.owns()) merger_->merge(training_.step(), training_.returned());
  group_.link().finish();
  if (clip_norm_ > 0) clip();
  if (roles_.owns()) optimizer_.update(owned_);
}

void ShardedTables::forward(const Weights& weights, const Dataset& rows, TakeOutputs take) {
  Device& device = group_.device();
  if (!predicting_) {
    // The messages take about as much again as one device would.
    const u64 samples = group_.least(std::min(
        ceil_div(ForwardPasses::capacity_for(device, whole_network(held_), rows).samples, 2),
        ceil_div(rows.rows, roles_.workers())));
    const FirstLayer form =
        device.host() != nullptr ? FirstLayer::by_cost : FirstLayer::each_sample;
    predicting_.emplace(held_, weights, BatchCapacity::of(rows, samples),
                        WorkspaceOptions{.first_layer = form, .fused = true});
    Dataset inputs = rows;
    inputs.targets = inputs.weights = {};
    predicted_batches_ = make_batch_source(
        device, predicting_->space().batch(), inputs,
        {.shuffled = false, .most_at_once = 1, .share = roles_.share(), .reader = &*predicting_},
        [&predictor = predicting_->space()] {
          if (predictor.batch().samples() == 0) return;
          predictor.forward();
          predictor.ops().flush();
        });
  }
  Workspace& predictor = predicting_->space();
  const Value output = predictor.network().output();
  const u64 batch_size = predictor.batch().capacity().samples * roles_.workers();
  for (u64 first = 0; first < rows.rows; first += batch_size) {
    const u64 count = std::min(batch_size, rows.rows - first);
    std::vector<float> outputs(count * output.width);
    if (predicted_batches_->add({.first = first, .count = count}) > 0) {
      download(device, predictor.value(output),
               &outputs[roles_.share().of(count).first * output.width]);
    }
    take(first, sum_over_ranks(group_.link().job(), outputs));
  }
}

}  // namespace weft
