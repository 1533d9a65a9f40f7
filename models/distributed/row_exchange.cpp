#include "weft/models/distributed/row_exchange.h"

#include <algorithm>
#include <cmath>

namespace weft {
namespace {

Weights borrowing_weights(ProcessGroup& group, const Network& network, const Tensor& held_dense) {
  Weights weights(group.device(), network);
  if (&group.holder() == &group.device()) weights.dense = held_dense;
  return weights;
}

RowArrays arrays_of(const Network& network, const Weights& weights) {
  RowArrays arrays(network.table_names().size());
  for (const Tables& tables : weights.tables) arrays.add(tables, /*as_floats=*/true);
  return arrays;
}

/// A count of distinct rows strays by about its root, so with this much more it seldom grows again.
ListSizes with_headroom(const ListSizes& sizes) {
  const double factor = 1 + 4 / std::sqrt(static_cast<double>(sizes.rows) + 16);
  const auto more = [&](u64 size) { return static_cast<u64>(std::ceil(factor * size)); };
  return {more(sizes.rows), more(sizes.sharded_words), more(sizes.words)};
}

Tensor message_of(const Tensor& messages, u32 peer, u64 words) {
  return messages.slice_rows(peer, 1).slice_columns(0, words);
}

}  // namespace

RowExchange::RowExchange(const Network& held, const Weights& weights, const BatchCapacity& capacity,
                         const WorkspaceOptions& options)
    : group_(held.sharing()->group),
      link_(group_.link()),
      roles_(group_.roles()),
      device_(group_.device()),
      held_dense_(weights.dense),
      network_(
          whole_network(held).renumbered(capacity.distinct_rows(whole_network(held).input().ids))),
      weights_(borrowing_weights(group_, network_, held_dense_)),
      space_(device_, network_, weights_, capacity, options) {
  const RowArrays arrays = arrays_of(network_, weights_);
  layout_.widths = arrays.widths;
  for (const bool copied : {false, true}) {
    for (u32 table = 0; table < arrays.widths.size() && !arrays.runs.empty(); ++table) {
      if (held.sharing()->has_whole(table) == copied) layout_.tables.push_back(table);
    }
    if (!copied) layout_.sharded = layout_.count();
  }
  lender_.emplace(group_.holder(), layout_, arrays_of(held, weights).runs, roles_.rank);
  borrower_.emplace(device_, layout_, arrays.runs, roles_.rank);
  if (!options.training) return;
  std::vector<RowRun> gradients;
  std::vector<u32> columns(arrays.widths.size());
  for (u32 set = 0; set < weights_.tables.size(); ++set) {
    for (const u32 table : layout_.tables) {
      const Tensor rows = space_.embedding({set}).row_gradients(table);
      gradients.push_back({table, 0, rows, columns[table]});
      columns[table] += rows.columns();
    }
  }
  returner_.emplace(device_, layout_, gradients);
}

u64 RowExchange::steps_at_once(u64 most) {
  most_steps_ = group_.least(most);
  router_.emplace(device_, space_.batch().ids(), layout_, roles_.owners, most_steps_);
  make_room({});
  return most_steps_;
}

void RowExchange::make_room(const ListSizes& needed) {
  recordings_.emplace(device_);
  room_ = needed;
  requests_ = slots_ = requested_ = {};
  borrowed_ = lent_ = {};
  const u64 owners = roles_.works() ? roles_.owners : 0;
  const u64 workers = roles_.owns() ? roles_.workers() : 0;
  requests_ = {device_, layout_, owners, most_steps_, room_.rows};
  slots_ = {device_, layout_, owners, most_steps_, room_.rows};
  borrowed_ = zeros(device_, owners, room_.words);
  requested_ = {group_.holder(), layout_, workers, most_steps_, room_.rows};
  lent_ = zeros(group_.holder(), workers, room_.words);
  if (merger_ != nullptr) merger_->reserve(requested_, most_steps_);
  // An allocation may wait for another card, which must not be waiting for this one's transfers.
  group_.any(false);
}

void RowExchange::route(const PlannedSteps& steps) {
  const ListSizes needed = steps.samples > 0 ? router_->measure(steps.plans) : ListSizes();
  ListSizes room = room_;
  room.cover(needed);
  if (group_.any(room != room_)) {
    for (const ListSizes& each : gather_plain(link_.job(), with_headroom(needed))) room.cover(each);
    make_room(room);
  }
  const Tensor requests = requests_.of_steps(steps.plans.rows());
  const Tensor requested = requested_.of_steps(steps.plans.rows());
  if (steps.samples > 0) {
    router_->list_rows(steps.plans, requests_);
    router_->list_slots(steps.plans, slots_);
    router_->renumber(steps.plans, steps.samples);
  }
  for (u32 owner = 0; owner < requests.rows(); ++owner) {
    if (steps.samples == 0) fill(device_, requests.slice_rows(owner, 1), 0);
    link_.send(owner, requests.slice_rows(owner, 1));
  }
  for (u32 worker = 0; worker < requested.rows(); ++worker)
    link_.receive(roles_.first_worker + worker, requested.slice_rows(worker, 1));
  link_.start();
  link_.finish();
  if (merger_ != nullptr) merger_->match(steps.plans.rows());
}

void RowExchange::fetch(u64 samples) {
  const auto words_with = [&](u32 peer) {
    return peer == roles_.rank ? room_.words : room_.sharded_words;
  };
  if (roles_.owns()) lender_->pack(requested_.of_step(step_), lent_);
  for (u32 worker = 0; worker < lent_.rows(); ++worker) {
    const u32 peer = roles_.first_worker + worker;
    link_.send(peer, message_of(lent_, worker, words_with(peer)));
    if (roles_.centralised() && roles_.rank == 0) link_.send(peer, held_dense_);
  }
  for (u32 owner = 0; owner < borrowed_.rows(); ++owner)
    link_.receive(owner, message_of(borrowed_, owner, words_with(owner)));
  if (roles_.works() && roles_.centralised()) {
    link_.receive(0, weights_.dense);
  } else if (&group_.holder() != &device_) {
    upload(device_, weights_.dense, held_dense_.host_data());
  }
  link_.start();
  link_.finish();
  if (samples > 0) borrower_->unpack(slots_.of_step(step_), borrowed_);
}

void RowExchange::run(const PlannedSteps& steps) {
  if (layout_.count() > 0) route(steps);
  const auto queue = [this, steps] {
    for (u64 step = 0; step < steps.plans.rows(); ++step) {
      step_ = step;
      fetch(steps.samples);
      steps.work(step);
    }
  };
  if (!steps.key || !link_.records()) return queue();
  recordings_->run(*steps.key * (most_steps_ + 1) + steps.plans.rows(), queue);
}

void RowExchange::return_gradients() {
  if (space_.batch().samples() > 0) {
    for (u32 set = 0; set < weights_.tables.size(); ++set) {
      if (const Tensor unsummed = space_.unsummed_gradient({set}))
        space_.embedding({set}).sum_gradients(unsummed);
    }
    returner_->pack(slots_.of_step(step_), borrowed_);
  }
  for (u32 owner = 0; owner < borrowed_.rows(); ++owner)
    link_.send(owner, borrowed_.slice_rows(owner, 1));
  for (u32 worker = 0; worker < lent_.rows(); ++worker)
    link_.receive(roles_.first_worker + worker, lent_.slice_rows(worker, 1));
  link_.start();
}

}  // namespace weft
