#include "weft/models/learner.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "weft/models/distributed/sharded_tables.h"
#include "weft/models/training/cached_tables.h"
#include "weft/models/training/resident_tables.h"
#include "weft/models/training/row_set.h"
#include "weft/models/training/table_placement.h"
#include "weft/ops/step/fused_queue.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

u64 checked_batch_size(u64 batch_size, u64 samples) {
  require(batch_size > 0, "the batch size must be at least 1");
  return std::clamp<u64>(samples, 1, batch_size);
}

/// FP16 products lose gradients below 6e-5. This brings one sample's gradient at the output to
/// about 16, which leaves three orders of magnitude above it and five below. Gradients are summed
/// across a group, so all its processes scale them alike.
float loss_scale_for(const Device& device, ProcessGroup* group, const Objective& objective,
                     u64 batch_size) {
  const bool is_fp16 = device.options().precision == Precision::fp16;
  if (!(group != nullptr ? group->any(is_fp16) : is_fp16)) return 1;
  return static_cast<float>(16 * std::bit_ceil(batch_size)) /
         static_cast<float>(std::bit_ceil(static_cast<u64>(objective.typical_gradient())));
}

/// The steps that may be queued before the host waits. Ctrl-C and progress wait as long, so they
/// are a fraction of a second's work at a pace that any device keeps. Going by shapes and not by
/// the clock makes a run queue the same launches every time.
u64 steps_in_flight(const Device& device, std::span<Workspace* const> towers) {
  constexpr u64 kFlopsForUnit = 10'000'000'000;
  constexpr u64 kFlopsForValue = 400;
  u64 flops = 0;
  for (Workspace* const space : towers) {
    u64 in_row = 6 * space->network().dense_elements();
    for (const Network::ValueInfo& value : space->network().values())
      in_row += kFlopsForValue * value.width;
    flops += in_row * space->batch().capacity().samples;
  }
  return std::clamp<u64>(std::bit_floor(kFlopsForUnit * device.info().compute_units / flops), 4,
                         Learner::kMostPendingSteps);
}

}  // namespace

Learner::Learner(Device& device, const Network& network, const Weights& weights, Dataset data,
                 const LearnerSettings& settings)
    : Learner(device, network, weights, {}, make_row_set(network, std::move(data), {}, settings),
              settings, {.planned_on_host = true}) {}

Learner::Learner(Device& device, const Network& network, const Weights& weights,
                 const Weights& average, std::shared_ptr<const TrainingSet> set,
                 const LearnerSettings& settings, const StepForms& forms)
    : holder_(device),
      network_(network),
      group_(network.sharing() != nullptr ? &network.sharing()->group : nullptr),
      device_(group_ != nullptr ? group_->device() : device),
      weights_(weights),
      average_(average),
      set_(std::move(set)),
      batch_size_(checked_batch_size(settings.batch_size, set_->samples())),
      steps_in_epoch_(ceil_div(set_->samples(), batch_size_)),
      loss_scale_(loss_scale_for(device_, group_, set_->objective(), batch_size_)),
      gradient_scale_(set_->gradient_scale()),
      total_weights_(kMostPendingSteps) {
  const BatchShare share = group_ != nullptr ? group_->roles().share() : BatchShare();
  const std::vector<u64> cache_bytes = cache_budgets(network, device, *set_, settings);
  std::vector<BatchSettings> planning;
  std::vector<Batch*> batches;
  for (u32 index = 0; index < network.towers().size(); ++index) {
    const Network& tower = network.towers()[index];
    const u64 seed = network.tower_seed(settings.seed, index);
    WorkspaceOptions options{.training = true, .seed = seed, .first_layer = settings.first_layer};
    options.needs_row_gradients = group_ != nullptr || settings.optimizer.clip_norm > 0;
    options.fused = forms.fused;
    if (const Dataset* rows = set_->uniform_rows(); rows != nullptr && device_.host() == nullptr) {
      options.commit_typical = [&, rows](Batch& batch) {
        commit_typical_batch(device_, batch, *rows, {.seed = seed});
      };
    }
    const Weights own = weights.of_tower(network, index);
    const Weights own_average = average.of_tower(network, index);
    const BatchCapacity capacity = set_->capacity(index, share.workers);
    if (group_ != nullptr) {
      stores_.push_back(std::make_unique<ShardedTables>(tower, own, own_average, capacity, options,
                                                        settings.optimizer));
    } else if (network.table_host()) {
      stores_.push_back(
          std::make_unique<CachedTables>(device, tower, own, capacity, options, settings.optimizer,
                                         std::min(cache_bytes[index], forms.most_cache_bytes)));
    } else {
      stores_.push_back(std::make_unique<ResidentTables>(device, tower, own, own_average, capacity,
                                                         options, settings.optimizer));
    }
    planning.push_back({.id_dropout = settings.id_dropout,
                        .seed = seed,
                        .on_host = forms.planned_on_host,
                        .share = share,
                        .reader = stores_.back()->reader()});
    spaces_.push_back(&stores_.back()->space());
    batches.push_back(&spaces_.back()->batch());
  }
  if (device_.host() == nullptr) most_pending_ = steps_in_flight(device_, spaces_);
  if (group_ != nullptr) most_pending_ = group_->least(most_pending_);
  for (std::size_t tower = 1; tower < spaces_.size(); ++tower) {
    if (!spaces_[tower]->options().fused || group_ != nullptr || planning[tower].reader != nullptr)
      break;
    static_cast<FusedQueue&>(spaces_[tower - 1]->ops())
        .share_update_with(static_cast<FusedQueue&>(spaces_[tower]->ops()));
  }
  for (BatchSettings& own : planning)
    own.most_at_once = std::min(forms.most_in_graph, most_pending_);
  history_ = zeros(device_, kMostPendingSteps,
                   set_->objective().loss_sums(*spaces_[0], batches[0]->capacity().samples));
  host_history_.resize(history_.size());
  pending_samples_.reserve(kMostPendingSteps);
  losses_.reserve(kMostPendingSteps);
  batches_ = set_->make_source(device_, batches, std::move(planning), [this] { queue_step(); });
}

Learner::~Learner() = default;

void Learner::queue_step() {
  if (spaces_[0]->batch().samples() > 0) {
    set_->objective().forward(spaces_);
    set_->objective().queue_loss(spaces_, history_);
  }
  for (const auto& store : stores_) store->learn();
}

void Learner::add(BatchRequest request, float rate_factor) {
  require(pending_steps() < kMostPendingSteps, "learner: take the losses at least every {} steps",
          kMostPendingSteps);
  request.controls = {.loss = {loss_scale_ * gradient_scale_, static_cast<u32>(pending_steps())},
                      .average_share = std::exchange(owed_share_, 0)};
  optimizer().prepare(request.controls, request.step, rate_factor, 1 / loss_scale_);
  for (const auto& store : stores_) store->expect(request.controls);
  pending_samples_.push_back(batches_->add(request));
}

void Learner::step(u64 step, std::span<const u64> rows, float rate_factor) {
  require(!rows.empty(), "learner: a step needs rows");
  add({.step = step, .count = rows.size(), .rows = rows}, rate_factor);
}

u64 Learner::step_in_order(u64 step, float rate_factor) {
  const u64 first = step % steps_in_epoch_ * batch_size_;
  const u64 count = std::min(batch_size_, set_->samples() - first);
  add({step, step / steps_in_epoch_, first, count}, rate_factor);
  return count;
}

void Learner::update_average(float share, u64 steps) {
  owed_at_ = steps;
  owed_share_ = share;
  if (!optimizer().averages()) settle_average();
}

void Learner::settle_average() {
  batches_->flush();
  if (owed_share_ == 0) return;
  const std::vector<Tensor> live = weights_.buffers();
  const std::vector<Tensor> averaged = average_.buffers();
  write_back();
  for (std::size_t i = 0; i < live.size(); ++i) {
    Device& device = i > 0 && network_.table_host() ? *network_.table_host() : holder_;
    move_average(device, live[i], averaged[i], owed_share_, static_cast<u32>(owed_at_));
  }
  owed_share_ = 0;
}

std::span<const StepLoss> Learner::take_losses() {
  settle_average();
  download(device_, history_.slice_rows(0, pending_steps()), host_history_.data());
  for (const auto& store : stores_) store->optimizer().check_range(holder_);
  batches_->read_total_weights(std::span(total_weights_).first(pending_steps()));
  losses_.clear();
  for (const u64 samples : pending_samples_) {
    const float* const sums = &host_history_[losses_.size() * history_.columns()];
    const u64 count = set_->objective().loss_sums(*spaces_[0], samples);
    losses_.push_back({std::accumulate(sums, sums + count, 0.0), total_weights_[losses_.size()]});
  }
  pending_samples_.clear();
  if (group_ != nullptr) group_->sum(losses_);
  return losses_;
}

void Learner::write_back() const {
  for (const auto& store : stores_) store->write_back();
}

const Optimizer& Learner::optimizer(u32 tower) const { return stores_.at(tower)->optimizer(); }

void Learner::forward(const Weights& weights, u32 tower, const Dataset& rows, TakeOutputs take) {
  stores_.at(tower)->forward(weights.of_tower(network_, tower), rows, take);
}

}  // namespace weft
