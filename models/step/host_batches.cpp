#include "weft/models/step/host_batches.h"

#include <numeric>

#include "weft/models/learner.h"
#include "weft/models/shuffle.h"
#include "weft/runtime/profiler.h"

namespace weft {

void rows_on_host(Device& device, u64 data_rows, const BatchSettings& settings,
                  const BatchRequest& request, std::span<u64> rows) {
  if (settings.listed_rows) {
    std::vector<u32> listed(rows.size());
    const u64 drawn = std::min<u64>(settings.drawn_rows, rows.size());
    download(device, settings.listed_rows.view(request.place * drawn, 1, drawn), listed.data());
    download(device, settings.listed_rows.view(request.first, 1, rows.size() - drawn),
             listed.data() + drawn);
    std::ranges::copy(listed, rows.begin());
    return;
  }
  if (!settings.shuffled) return std::iota(rows.begin(), rows.end(), request.first);
  const Shuffle order(data_rows, settings.seed, request.epoch, settings.sequence_length);
  profiled(device, {.name = "shuffle", .activity = Activity::input}, [&] {
    constexpr u64 kRowsInTask = 128;
    device.threads().run_ranges(rows.size(), kRowsInTask, [&](u64 begin, u64 end) {
      order.fill(request.first + begin, rows.subspan(begin, end - begin));
    });
  });
}

HostBatches::HostBatches(Device& device, Batch& batch, Dataset data, const BatchSettings& settings,
                         Work work)
    : device_(device),
      batch_(batch),
      settings_(settings),
      data_(std::move(data)),
      work_(std::move(work)),
      recordings_(device),
      rows_(batch.capacity().samples),
      total_weights_(Learner::kMostPendingSteps) {
  if (settings.id_dropout > 0)
    id_dropout_.emplace(batch.ids().shape(), data_, settings.id_dropout, ~settings.seed);
  if (settings.reader != nullptr) settings.reader->steps_at_once(1);
}

u64 HostBatches::add(const BatchRequest& request) {
  if (!settings_.listed_rows) return queue(request);
  listed_ = request;
  return request.count;
}

u64 HostBatches::queue(const BatchRequest& request) {
  const SampleRange share = own_samples(settings_, request);
  if (request.rows.empty()) {
    const auto rows = std::span(rows_).first(share.count);
    rows_on_host(device_, data_.rows, settings_,
                 {.epoch = request.epoch, .first = request.first + share.first}, rows);
    batch_.gather(data_, rows);
  } else {
    batch_.gather(data_, request.rows.subspan(share.first, share.count));
  }
  StepControls controls = request.controls;
  controls.dropout.first_sample += static_cast<u32>(share.first);
  if (id_dropout_ && share.count > 0) {
    profiled(device_, {.name = "id dropout", .activity = Activity::input}, [&] {
      id_dropout_->apply(batch_.ids(), share.count, request.step, controls.dropout.first_sample,
                         device_.threads());
    });
  }
  if (share.count > 0) batch_.commit(controls, settings_.grouped);
  total_weights_.at(controls.loss.history_row) = batch_.total_weight();
  if (settings_.reader != nullptr) {
    settings_.reader->run({batch_.ids().tensor(), share.count,
                           settings_.listed_rows ? std::nullopt : std::optional(request.count),
                           [this](u64) { work_(); }});
  } else if (settings_.listed_rows) {
    work_();
  } else {
    recordings_.run(share.count, [this] { work_(); });
  }
  return share.count;
}

void HostBatches::read_total_weights(std::span<double> totals) {
  std::copy_n(total_weights_.begin(), totals.size(), totals.begin());
}

}  // namespace weft
