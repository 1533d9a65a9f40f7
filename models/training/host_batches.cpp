#include "weft/models/training/host_batches.h"

#include <numeric>

#include "weft/models/learner.h"
#include "weft/models/shuffle.h"
#include "weft/runtime/profiler.h"

namespace weft {

void rows_on_host(Device& device, u64 data_rows, const BatchSettings& settings,
                  const BatchRequest& request, std::span<u64> rows) {
  if (settings.listed_rows) {
    std::copy_n(settings.listed_rows.host_data<u32>() + request.first, rows.size(), rows.begin());
    return;
  }
  if (!settings.shuffled) return std::iota(rows.begin(), rows.end(), request.first);
  const Shuffle order(data_rows, settings.seed, request.epoch);
  profiled(device, {.name = "shuffle", .activity = Activity::input}, [&] {
    constexpr u64 kRowsInTask = 128;
    device.threads().run_ranges(rows.size(), kRowsInTask, [&](u64 begin, u64 end) {
      order.fill(request.first + begin, rows.subspan(begin, end - begin));
    });
  });
}

RowGatherer::RowGatherer(Device& device, const IdShape& shape, Dataset data,
                         const BatchSettings& settings)
    : device_(device), data_(std::move(data)) {
  if (settings.id_dropout > 0)
    id_dropout_.emplace(shape, data_, settings.id_dropout, ~settings.seed);
}

void RowGatherer::gather(Batch& batch, u64 step, std::span<const u64> rows,
                         u64 first_sample) const {
  batch.gather(data_, rows);
  if (!id_dropout_) return;
  profiled(device_, {.name = "id dropout", .activity = Activity::input}, [&] {
    id_dropout_->apply(batch.ids(), rows.size(), step, first_sample, device_.threads());
  });
}

HostBatches::HostBatches(Device& device, Batch& batch, Dataset data, const BatchSettings& settings,
                         Work work)
    : device_(device),
      batch_(batch),
      settings_(settings),
      gatherer_(device, batch.ids().shape(), std::move(data), settings),
      work_(std::move(work)),
      recordings_(device),
      rows_(batch.capacity().samples),
      total_weights_(Learner::kMostPendingSteps) {}

void HostBatches::add(const BatchRequest& request) {
  const auto rows = std::span(rows_).first(request.count);
  rows_on_host(device_, gatherer_.data().rows, settings_, request, rows);
  add(request.step, rows, request.controls);
}

void HostBatches::add(u64 step, std::span<const u64> rows, const StepControls& controls) {
  gatherer_.gather(batch_, step, rows);
  batch_.commit(controls, settings_.grouped);
  total_weights_.at(controls.loss.history_row) = batch_.total_weight();
  recordings_.run(rows.size(), [this] { work_(); });
}

void HostBatches::read_total_weights(std::span<double> totals) {
  std::copy_n(total_weights_.begin(), totals.size(), totals.begin());
}

}  // namespace weft
