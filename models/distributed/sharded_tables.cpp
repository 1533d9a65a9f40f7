#include "weft/models/distributed/sharded_tables.h"

#include <algorithm>
#include <numeric>

namespace weft {
namespace {

/// Less than this is not worth a sum of its own.
constexpr u64 kLeastSummedElements = 16384;
constexpr u64 kLeastValidationSamples = 1024;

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

}  // namespace

ShardedTables::Exchange::Exchange(ProcessGroup& group, const Network& whole,
                                  const BatchCapacity& capacity, const WorkspaceOptions& options)
    : borrower(group.device(), group.host(), whole, capacity, options, group.roles().owners),
      requests(group.roles().owns() ? group.roles().workers() : 0,
               RowMessage(whole, most_distinct_rows(whole, capacity))) {}

ShardedTables::ShardedTables(const Network& held, Weights weights, const BatchCapacity& capacity,
                             const WorkspaceOptions& options, const OptimizerSettings& settings)
    : group_(held.sharing()->group),
      link_(group_.link()),
      roles_(group_.roles()),
      whole_(whole_network(held)),
      weights_(std::move(weights)),
      clip_norm_(settings.clip_norm),
      owner_(group_.host(), held, weights_, settings, roles_.workers(),
             most_distinct_rows(whole_, capacity)),
      training_(group_, whole_, capacity, options),
      final_from_(final_gradient_offsets(whole_)),
      dense_gradient_(whole_.dense_elements()) {
  if (roles_.centralised() && roles_.rank == 0)
    workers_gradients_.assign(roles_.workers(), dense_gradient_);
}

void ShardedTables::borrow_rows(Exchange& exchange, const Weights& weights) {
  RowBorrower& borrower = exchange.borrower;
  const u64 samples = borrower.space().batch().samples();
  const u32 owners = roles_.works() ? roles_.owners : 0;
  borrower.request_rows(samples);
  link_.begin_exchange();
  for (u32 worker = 0; worker < exchange.requests.size(); ++worker)
    link_.receive(roles_.first_worker + worker, exchange.requests[worker].request_room());
  for (u32 owner = 0; owner < owners; ++owner)
    link_.send(owner, borrower.messages()[owner].request());
  link_.finish();

  owner_.lend(weights, exchange.requests);
  link_.begin_exchange();
  const std::span dense(weights.dense.host_data(), weights.dense.size());
  for (u32 owner = 0; owner < owners; ++owner)
    link_.receive(owner, borrower.messages()[owner].values());
  if (roles_.works() && roles_.centralised()) link_.receive(0, dense);
  for (u32 worker = 0; worker < exchange.requests.size(); ++worker) {
    link_.send(roles_.first_worker + worker, exchange.requests[worker].values());
    if (!workers_gradients_.empty()) link_.send(roles_.first_worker + worker, dense);
  }
  link_.finish();
  if (samples > 0) borrower.load(dense);
}

void ShardedTables::fetch(const StepControls& controls) {
  controls_ = controls;
  borrow_rows(training_, weights_);
}

/// Takes the dense gradient from element `first` up to what was handed over before, and starts
/// summing it. A rank with no samples adds zeros.
void ShardedTables::hand_over_dense(u64 first) {
  const u64 count = std::exchange(handed_from_, first) - first;
  const auto own = std::span(dense_gradient_).subspan(first, count);
  if (space().batch().samples() > 0) {
    download(group_.device(), space().dense_gradient().view(first, 1, count), own.data());
  } else {
    std::ranges::fill(own, 0);
  }
  if (!roles_.centralised()) link_.sum(own, owner_.dense_gradient().subspan(first, count));
}

void ShardedTables::backward() {
  const Network& network = space().network();
  const auto after_layer = [&](const Layer& layer) {
    if (roles_.centralised() || link_.lockstep()) return;
    const u64 first = final_from_[&layer - network.layers().data()];
    if (first + kLeastSummedElements <= handed_from_) hand_over_dense(first);
    link_.progress();
  };
  handed_from_ = network.dense_elements();
  if (space().batch().samples() > 0) {
    space().backward(after_layer);
    training_.borrower.return_gradients();
    return;
  }
  // The sums must be those that the other ranks start.
  for (auto layer = network.layers().rbegin(); layer != network.layers().rend(); ++layer) {
    if (network.values()[layer->output.index].needs_gradient) after_layer(*layer);
  }
}

void ShardedTables::return_gradients() {
  link_.begin_exchange();
  if (roles_.works()) hand_over_dense(0);
  for (u32 worker = 0; worker < training_.requests.size(); ++worker) {
    link_.receive(roles_.first_worker + worker, training_.requests[worker].values());
    if (!workers_gradients_.empty())
      link_.receive(roles_.first_worker + worker, std::span(workers_gradients_[worker]));
  }
  for (u32 owner = 0; roles_.works() && owner < roles_.owners; ++owner)
    link_.send(owner, training_.borrower.messages()[owner].values());
  if (roles_.works() && roles_.centralised()) link_.send(0, std::span(dense_gradient_));
  link_.finish();

  if (workers_gradients_.empty()) return;
  const std::span<float> sums = owner_.dense_gradient();
  std::ranges::fill(sums, 0);
  for (const std::vector<float>& gradient : workers_gradients_) add_floats(gradient, sums.data());
}

void ShardedTables::update() {
  if (roles_.owns()) owner_.sum_gradients(controls_, training_.requests);
  if (clip_norm_ > 0) {
    std::array<float, kNormPartials> own{};
    std::array<float, kNormPartials> whole{};
    if (roles_.owns()) owner_.square_sums(roles_.rank == 0, own);
    link_.begin_exchange();
    link_.sum(own, whole);
    link_.finish();
    if (roles_.owns()) owner_.clip(whole, clip_norm_);
  }
  if (roles_.owns()) owner_.update();
}

void ShardedTables::learn() {
  backward();
  return_gradients();
  update();
}

void ShardedTables::forward(const Weights& weights, const Dataset& rows, TakeOutputs take) {
  if (!predicting_) {
    const u64 samples = std::max(space().batch().capacity().samples, kLeastValidationSamples);
    predicting_.emplace(group_, whole_, BatchCapacity::of(rows, samples), WorkspaceOptions());
  }
  Workspace& predictor = predicting_->borrower.space();
  const u64 width = whole_.output().width;
  const u64 batch_size = predictor.batch().capacity().samples * roles_.workers();
  for (u64 first = 0; first < rows.rows; first += batch_size) {
    const u64 count = std::min(batch_size, rows.rows - first);
    const SampleRange share = roles_.share().of(count);
    std::vector<u64> chosen(share.count);
    std::iota(chosen.begin(), chosen.end(), first + share.first);
    predictor.batch().gather(rows, chosen);
    borrow_rows(*predicting_, weights);
    std::vector<float> own(count * width);
    if (share.count > 0) {
      predictor.batch().commit({}, /*grouped=*/true);
      download(group_.device(), predictor.forward(), &own[share.first * width]);
    }
    std::vector<float> all(own.size());
    link_.sum(own, all);
    link_.finish();
    take(first, all);
  }
}

}  // namespace weft
