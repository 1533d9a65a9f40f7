#pragma once

#include <optional>

#include "weft/models/step/batch_source.h"
#include "weft/models/step/device_rows.h"
#include "weft/models/step/recordings.h"

namespace weft {

/// Batches that the device shuffles, gathers and groups, many at a time. The planning and the work
/// on all of them are one graph.
class DeviceBatches final : public BatchSource {
 public:
  DeviceBatches(Device& device, Batch& batch, const Dataset& data, const BatchSettings& settings,
                Work work);

  u64 add(const BatchRequest& request) override;
  u64 places() const override { return most_held_; }
  void queue_listed(u64 place) override { queue_work(place, 1, listed_counts_[place], {}); }
  void flush() override;
  void read_total_weights(std::span<double> totals) override;

 private:
  void load_window();
  void select(u64 step, u64 samples);
  void queue_all(u64 steps, u64 samples, std::optional<u64> key);
  void queue_work(u64 first, u64 steps, u64 samples, std::optional<u64> key);

  Device& device_;
  Batch& batch_;
  BatchSettings settings_;
  u64 data_rows_;
  bool weighted_;
  Work work_;
  u64 most_held_ = 1;
  std::optional<DeviceRows> rows_;
  Tensor weight_totals_;
  std::optional<BatchPlanner> planner_;
  Recordings recordings_;
  std::vector<BatchRequest> held_;  ///< This worker's share of each.
  u64 whole_count_ = 0;             ///< The samples of each, over all workers.
  std::vector<u64> listed_counts_;  ///< The samples at each place.
  std::vector<PlanRequest> requests_;
  std::vector<u64> window_rows_;
  std::vector<float> totals_;  ///< For each history row.
};

}  // namespace weft
