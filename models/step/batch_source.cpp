#include "weft/models/step/batch_source.h"

#include "weft/models/step/device_batches.h"
#include "weft/models/step/host_batches.h"

namespace weft {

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
