#include "weft/models/step/batch_source.h"

#include "weft/models/step/device_batches.h"
#include "weft/models/step/host_batches.h"
#include "weft/support/fail.h"

namespace weft {

SampleRange own_samples(const BatchSettings& settings, const BatchRequest& request) {
  const SampleRange own = settings.share.of(request.count);
  const u64 length = settings.sequence_length;
  if (!request.rows.empty()) return own;
  require(length > 0,
          "the sequences differ in length, so choose each batch's rows, and give them to "
          "Learner::step");
  require((request.first + own.first) % length == 0 && own.count % length == 0,
          "a batch of {} rows on one device would cut the sequences, which have {} rows each",
          own.count, length);
  return own;
}

std::unique_ptr<BatchSource> make_batch_source(Device& device, Batch& batch, const Dataset& data,
                                               const BatchSettings& settings,
                                               BatchSource::Work work) {
  if (device.host() != nullptr || settings.on_host)
    return std::make_unique<HostBatches>(device, batch, data, settings, std::move(work));
  return std::make_unique<DeviceBatches>(device, batch, data, settings, std::move(work));
}

void commit_typical_batch(Device& device, Batch& batch, const Dataset& data,
                          const BatchSettings& settings) {
  std::vector<u64> rows(batch.capacity().samples);
  rows_on_host(device, data.rows, settings, {}, rows);
  batch.gather(data, rows);
  batch.commit({}, settings.grouped);
}

}  // namespace weft
