#pragma once

#include <optional>
#include <vector>

#include "weft/models/step/batch_source.h"
#include "weft/models/step/id_dropout.h"
#include "weft/models/step/recordings.h"

namespace weft {

/// Fills `rows` with the first of those that `request` asks for, among so many in all.
void rows_on_host(Device& device, u64 data_rows, const BatchSettings& settings,
                  const BatchRequest& request, std::span<u64> rows);

/// Batches that the host shuffles, gathers and groups, one at a time.
class HostBatches final : public BatchSource {
 public:
  HostBatches(Device& device, Batch& batch, Dataset data, const BatchSettings& settings, Work work);

  u64 add(const BatchRequest& request) override;
  void queue_listed(u64 /*place*/) override { queue(listed_); }
  void read_total_weights(std::span<double> totals) override;

 private:
  u64 queue(const BatchRequest& request);

  Device& device_;
  Batch& batch_;
  BatchSettings settings_;
  Dataset data_;
  std::optional<IdDropout> id_dropout_;
  Work work_;
  Recordings recordings_;
  BatchRequest listed_;
  std::vector<u64> rows_;
  std::vector<double> total_weights_;
};

}  // namespace weft
