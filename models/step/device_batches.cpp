#include "weft/models/step/device_batches.h"

#include <algorithm>
#include <bit>

#include "weft/models/learner.h"
#include "weft/models/step/host_batches.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

// plan.kernel reads these words of the controls.
static_assert(offsetof(StepControls, loss.history_row) == 9 * sizeof(u32));
static_assert(offsetof(StepControls, dropout.step) == 10 * sizeof(u32));
static_assert(offsetof(StepControls, dropout.first_sample) == 11 * sizeof(u32));

/// What the plans of the held batches, and their window of rows, may take.
u64 planning_budget(const Device& device) {
  const u64 most = (device.info().takes_gpu_forms() ? u64{1024} : u64{32}) << 20;
  return std::min({most, device.info().max_buffer_bytes, device.status().free_bytes / 4});
}

}  // namespace

DeviceBatches::DeviceBatches(Device& device, Batch& batch, const Dataset& data,
                             const BatchSettings& settings, Work work)
    : device_(device),
      batch_(batch),
      settings_(settings),
      data_rows_(settings.listed_rows ? settings.listed_rows.size() + settings.drawn_rows
                                      : data.rows),
      weighted_(!data.weights.empty()),
      work_(std::move(work)),
      weight_totals_(zeros(device, 1, Learner::kMostPendingSteps)),
      recordings_(device),
      totals_(weight_totals_.size()) {
  batch.check(data, std::array{u64{0}});
  const FloatPlaces floats = batch.float_places(data);
  const bool resident = settings.listed_rows || DeviceRows::fit(device, data);
  const u64 step_bytes = BatchPlanner::bytes_for_step(batch.ids(), floats, settings.grouped) +
                         (resident ? 0 : DeviceRows::window_bytes(data, batch.capacity()));
  const u64 epoch_steps =
      settings.listed_rows ? settings.most_at_once : ceil_div(data.rows, batch.capacity().samples);
  most_held_ = std::clamp<u64>(std::bit_floor(planning_budget(device) / step_bytes), 1,
                               std::min(settings.most_at_once, epoch_steps));
  if (settings.listed_rows && settings.reader != nullptr) most_held_ = 1;
  if (settings.reader != nullptr) most_held_ = settings.reader->steps_at_once(most_held_);
  listed_counts_.resize(most_held_);
  rows_.emplace(device, batch.ids().shape(), data, batch.capacity(), resident ? 0 : most_held_);

  std::optional<IdDropout> dropout;
  if (settings.id_dropout > 0)
    dropout.emplace(batch.ids().shape(), data, settings.id_dropout, ~settings.seed);
  planner_.emplace(
      device, batch.ids(), floats, rows_->words(), rows_->places(), weight_totals_,
      PlannerSettings{
          .steps = most_held_,
          .shuffled_rows = resident && settings.shuffled ? static_cast<u32>(data.rows) : 0,
          .sequence_length = static_cast<u32>(settings.sequence_length),
          .seed = settings.seed,
          .grouped = settings.grouped,
          .id_dropout = settings.id_dropout,
          .counts = dropout ? dropout->counts() : std::span<const std::vector<std::uint16_t>>(),
          .listed_rows = settings.listed_rows,
          .drawn_rows = settings.drawn_rows});
}

u64 DeviceBatches::add(const BatchRequest& request) {
  const SampleRange own = own_samples(settings_, request);
  require((own.count > 0 || settings_.reader != nullptr) &&
              own.count <= batch_.capacity().samples && request.first + request.count <= data_rows_,
          "batch: cannot take {} rows from place {} of {}", request.count, request.first,
          data_rows_);
  if (whole_count_ != request.count && !settings_.listed_rows) flush();
  whole_count_ = request.count;
  BatchRequest& held = held_.emplace_back(request);
  held.first += own.first;
  held.count = own.count;
  held.controls.dropout.step = static_cast<u32>(request.step);
  held.controls.dropout.first_sample += static_cast<u32>(own.first);
  totals_.at(request.controls.loss.history_row) = static_cast<float>(own.count);
  if (weighted_ && own.count == 0)
    fill(device_, weight_totals_.view(request.controls.loss.history_row, 1, 1), 0);
  listed_counts_.at(request.place) = own.count;
  if (held_.size() == most_held_ && !settings_.listed_rows) flush();
  return own.count;
}

void DeviceBatches::load_window() {
  const u64 samples = held_.front().count;
  window_rows_.resize(held_.size() * samples);
  for (std::size_t step = 0; step < held_.size(); ++step) {
    rows_on_host(device_, data_rows_, settings_, held_[step],
                 std::span(window_rows_).subspan(step * samples, samples));
    held_[step].first = step * samples;
  }
  rows_->load_window(window_rows_);
}

void DeviceBatches::select(u64 step, u64 samples) {
  batch_.adopt(planner_->ids(step), planner_->floats(step), samples, weighted_, settings_.grouped);
}

void DeviceBatches::queue_all(u64 steps, u64 samples, std::optional<u64> key) {
  if (samples > 0) planner_->queue(steps, samples);
  queue_work(0, steps, samples, key);
}

void DeviceBatches::queue_work(u64 first, u64 steps, u64 samples, std::optional<u64> key) {
  const auto work = [this, first, samples](u64 step) {
    select(first + step, samples);
    work_();
  };
  if (settings_.reader != nullptr)
    return settings_.reader->run({planner_->ids(first, steps), samples, key, work});
  for (u64 step = 0; step < steps; ++step) work(step);
}

void DeviceBatches::flush() {
  if (held_.empty()) return;
  if (!rows_->resident() && held_.front().count > 0) load_window();
  const u64 steps = held_.size();
  const u64 samples = std::ranges::max(held_, {}, &BatchRequest::count).count;
  requests_.clear();
  for (const BatchRequest& request : held_) {
    requests_.push_back({std::bit_cast<decltype(PlanRequest::controls)>(request.controls),
                         static_cast<u32>(request.first), static_cast<u32>(request.count),
                         static_cast<u32>(settings_.listed_rows ? request.place : request.epoch)});
  }
  held_.clear();
  planner_->send(requests_);
  if (settings_.listed_rows) {
    if (samples > 0) planner_->queue(steps, samples);
    return;
  }
  if (settings_.reader != nullptr) {
    queue_all(steps, samples, whole_count_);
  } else {
    recordings_.run(samples * (most_held_ + 1) + steps,
                    [this, steps, samples] { queue_all(steps, samples, {}); });
  }
  // A replay runs none of the host's code, and the batch should say what the device holds.
  select(steps - 1, samples);
}

void DeviceBatches::read_total_weights(std::span<double> totals) {
  if (weighted_) download(device_, weight_totals_.view(0, 1, totals.size()), totals_.data());
  std::copy_n(totals_.begin(), totals.size(), totals.begin());
}

}  // namespace weft
