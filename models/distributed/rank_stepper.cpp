#include "weft/models/distributed/rank_stepper.h"

#include <algorithm>
#include <numeric>

#include "weft/models/inference/scorer.h"
#include "weft/models/predictor.h"
#include "weft/models/training/step.h"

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

/// Gradients are summed across ranks, so all scale them alike.
Precision coarsest_precision(Communicator& job, const Device& device) {
  return any_rank(job, device.options().precision == Precision::fp16) ? Precision::fp16
                                                                      : Precision::fp32;
}

std::span<float> host_elements(const Tensor& tensor) { return {tensor.host_data(), tensor.size()}; }

}  // namespace

RankStepper::RankStepper(Link& link, const Roles& roles, const RankDevices& devices,
                         const Network& whole, const Network& held, Weights weights, Dataset train,
                         const Dataset& validation, const LearnerSettings& settings)
    : link_(link),
      roles_(roles),
      devices_(devices),
      whole_(whole),
      weights_(std::move(weights)),
      settings_(settings),
      step_(whole, train, settings, coarsest_precision(link.job(), devices.device)),
      final_from_(final_gradient_offsets(whole)) {
  const auto capacity = BatchCapacity::of(
      train, ceil_div(std::min(settings.batch_size, train.rows), roles.workers()));
  validation_capacity_ =
      validation.rows == 0
          ? capacity
          : BatchCapacity::of(validation, std::max(capacity.samples, kLeastValidationSamples));
  if (roles.owns()) {
    const std::vector<u64> most_asked = most_distinct_rows(whole, capacity);
    std::vector<u64> most_lent = most_distinct_rows(whole, validation_capacity_);
    std::ranges::transform(most_lent, most_asked, most_lent.begin(), std::ranges::max);
    owner_.emplace(devices.host, held, weights_, settings.optimizer, roles.workers(), most_asked,
                   most_lent);
  }
  if (roles.centralised() && roles.rank == 0)
    workers_gradients_.assign(roles.workers(), std::vector<float>(whole.dense_elements()));
  if (!roles.works()) return;
  learner_.emplace(devices.device, devices.host, whole, capacity,
                   WorkspaceOptions{true, settings.seed, settings.first_layer}, roles.owners);
  gatherer_.emplace(devices.device, whole.input().ids, std::move(train),
                    BatchSettings{.id_dropout = settings.id_dropout, .seed = settings.seed});
  dense_gradient_.resize(whole.dense_elements());
  loss_blocks_ = zeros(devices.device, 1, ceil_div(capacity.samples, kLossBlock));
  host_loss_blocks_.resize(loss_blocks_.size());
}

void RankStepper::borrow_rows(std::optional<RowBorrower>& borrower, u64 samples,
                              const Weights& weights) {
  if (borrower) borrower->request_rows(samples);
  link_.begin_exchange();
  for (u32 worker = 0; owner_ && worker < roles_.workers(); ++worker)
    link_.receive(roles_.first_worker + worker, owner_->parcels()[worker].request_room());
  for (u32 owner = 0; borrower && owner < roles_.owners; ++owner)
    link_.send(owner, borrower->parcels()[owner].request());
  link_.finish();

  if (owner_) owner_->lend(weights);
  link_.begin_exchange();
  const std::span<float> dense = host_elements(weights.dense);
  for (u32 owner = 0; borrower && owner < roles_.owners; ++owner)
    link_.receive(owner, borrower->parcels()[owner].values());
  if (borrower && roles_.centralised()) link_.receive(0, dense);
  for (u32 worker = 0; owner_ && worker < roles_.workers(); ++worker) {
    link_.send(roles_.first_worker + worker, owner_->parcels()[worker].values());
    if (!workers_gradients_.empty()) link_.send(roles_.first_worker + worker, dense);
  }
  link_.finish();
  if (samples > 0) borrower->load(dense);
}

/// Takes the dense gradient from element `first` up to what was handed over before, and starts
/// summing it. A rank with no samples adds zeros.
void RankStepper::hand_over_dense(u64 first, bool computed) {
  const u64 count = std::exchange(handed_from_, first) - first;
  const auto own = std::span(dense_gradient_).subspan(first, count);
  if (computed) {
    download(devices_.device, learner_->space().dense_gradient().view(first, 1, count), own.data());
  } else {
    std::ranges::fill(own, 0);
  }
  if (!roles_.centralised()) link_.sum(own, owner_->dense_gradient().subspan(first, count));
}

void RankStepper::compute(u64 step, SampleRange share) {
  const bool computes = share.count > 0;
  const auto after_layer = [&](const Layer& layer, const Network& network) {
    if (roles_.centralised() || link_.lockstep()) return;
    const u64 first = final_from_[&layer - network.layers().data()];
    if (first + kLeastSummedElements <= handed_from_) hand_over_dense(first, computes);
    link_.progress();
  };
  handed_from_ = whole_.dense_elements();
  if (!computes) {
    // The sums must be those that the other ranks start.
    for (auto layer = whole_.layers().rbegin(); layer != whole_.layers().rend(); ++layer) {
      if (whole_.values()[layer->output.index].needs_gradient) after_layer(*layer, whole_);
    }
    return;
  }

  Workspace& space = learner_->space();
  Batch& batch = space.batch();
  batch.commit(step_.controls(step, share.first, 0), /*grouped=*/true);
  step_.queue_gradients(space, loss_blocks_,
                        [&](const Layer& layer) { after_layer(layer, space.network()); });
  learner_->return_gradients();
  download(devices_.device, loss_blocks_, host_loss_blocks_.data());
  const double total = std::accumulate(
      host_loss_blocks_.data(), host_loss_blocks_.data() + ceil_div(share.count, kLossBlock), 0.0);
  own_loss_ = {static_cast<float>(total), static_cast<float>(batch.total_weight())};
}

void RankStepper::return_gradients() {
  for (u32 worker = 0; owner_ && worker < roles_.workers(); ++worker) {
    link_.receive(roles_.first_worker + worker, owner_->parcels()[worker].values());
    if (!workers_gradients_.empty())
      link_.receive(roles_.first_worker + worker, std::span(workers_gradients_[worker]));
  }
  for (u32 owner = 0; learner_ && owner < roles_.owners; ++owner)
    link_.send(owner, learner_->parcels()[owner].values());
  if (learner_ && roles_.centralised()) link_.send(0, std::span(dense_gradient_));
  link_.sum(own_loss_, whole_loss_);
  link_.finish();

  if (workers_gradients_.empty()) return;
  const std::span<float> sums = owner_->dense_gradient();
  std::ranges::fill(sums, 0);
  for (const std::vector<float>& gradient : workers_gradients_) add_floats(gradient, sums.data());
}

void RankStepper::update(u64 step, float rate_factor) {
  if (owner_) {
    StepControls controls;
    owner_->optimizer().prepare(controls, step, rate_factor, step_.gradient_scale());
    owner_->sum_gradients(controls);
  }
  if (settings_.optimizer.clip_norm > 0) {
    std::array<float, kNormPartials> own{};
    std::array<float, kNormPartials> whole{};
    if (owner_) owner_->square_sums(roles_.rank == 0, own);
    link_.begin_exchange();
    link_.sum(own, whole);
    link_.finish();
    if (owner_) owner_->clip(whole, settings_.optimizer.clip_norm);
  }
  if (owner_) owner_->update();
}

void RankStepper::step(u64 step, std::span<const u64> rows, float rate_factor) {
  const SampleRange share = share_of(rows.size());
  if (share.count > 0) {
    gatherer_->gather(learner_->space().batch(), step, rows.subspan(share.first, share.count),
                      share.first);
  }
  borrow_rows(learner_, share.count, weights_);
  own_loss_ = {};
  if (learner_) compute(step, share);
  link_.begin_exchange();
  if (learner_) hand_over_dense(0, share.count > 0);
  return_gradients();
  update(step, rate_factor);
  pending_.push_back({whole_loss_[0], whole_loss_[1]});
}

std::span<const StepLoss> RankStepper::take_losses() {
  taken_.swap(pending_);
  pending_.clear();
  return taken_;
}

std::vector<NamedMatrix> RankStepper::optimizer_state() const {
  return owner_ ? owner_->optimizer().state() : std::vector<NamedMatrix>();
}

// Every rank gets every output, so all reach the same metrics and stop together.
Metrics RankStepper::evaluate(const Weights& weights, const Dataset& data, double target_scale) {
  if (roles_.works() && !predictor_) {
    predictor_.emplace(devices_.device, devices_.host, whole_, validation_capacity_,
                       WorkspaceOptions{}, roles_.owners);
  }
  const TargetObjective objective =
      TargetObjective::of(whole_, task_for(settings_.loss), target_scale);
  const u64 outputs = whole_.output().width;
  const u64 width = objective.prediction_width();
  const u64 batch_size = validation_capacity_.samples * roles_.workers();
  Scorer metrics(objective);
  for (u64 first = 0; first < data.rows; first += batch_size) {
    const Dataset labels = labels_of(data, first, std::min(batch_size, data.rows - first));
    const SampleRange share = share_of(labels.rows);
    if (share.count > 0) {
      std::vector<u64> rows(share.count);
      std::iota(rows.begin(), rows.end(), first + share.first);
      predictor_->space().batch().gather(data, rows);
    }
    borrow_rows(predictor_, share.count, weights);
    std::vector<float> own(labels.rows * outputs);
    if (share.count > 0) {
      predictor_->space().batch().commit({}, /*grouped=*/true);
      download(devices_.device, predictor_->space().forward(), &own[share.first * outputs]);
    }
    std::vector<float> all(own.size());
    link_.sum(own, all);
    link_.finish();
    std::vector<double> predictions(labels.rows * width);
    for (u64 row = 0; row < labels.rows; ++row)
      objective.add_prediction({&all[row * outputs], outputs}, 1, &predictions[row * width]);
    metrics.add(predictions, labels);
  }
  return metrics.finish();
}

}  // namespace weft
