#pragma once

#include <optional>
#include <vector>

#include "weft/models/training/batch_source.h"
#include "weft/models/training/id_dropout.h"
#include "weft/models/training/recordings.h"

namespace weft {

/// Fills `rows` with the first of those that `request` asks for, among so many in all.
void rows_on_host(Device& device, u64 data_rows, const BatchSettings& settings,
                  const BatchRequest& request, std::span<u64> rows);

/// Copies rows into a Batch's host memory, and hides ids as id dropout says.
class RowGatherer {
 public:
  RowGatherer(Device& device, const IdShape& shape, Dataset data, const BatchSettings& settings);

  const Dataset& data() const { return data_; }
  /// The first of `rows` is sample `first_sample` of the step.
  void gather(Batch& batch, u64 step, std::span<const u64> rows, u64 first_sample = 0) const;

 private:
  Device& device_;
  Dataset data_;
  std::optional<IdDropout> id_dropout_;
};

/// Batches that the host shuffles, gathers and groups, one at a time.
class HostBatches final : public BatchSource {
 public:
  HostBatches(Device& device, Batch& batch, Dataset data, const BatchSettings& settings, Work work);

  void add(const BatchRequest& request) override;
  /// The same for rows that the caller has chosen.
  void add(u64 step, std::span<const u64> rows, const StepControls& controls);
  void read_total_weights(std::span<double> totals) override;

 private:
  Device& device_;
  Batch& batch_;
  BatchSettings settings_;
  RowGatherer gatherer_;
  Work work_;
  Recordings recordings_;
  std::vector<u64> rows_;
  std::vector<double> total_weights_;
};

}  // namespace weft
