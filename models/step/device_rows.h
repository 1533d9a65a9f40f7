#pragma once

#include <span>
#include <vector>

#include "weft/models/batch.h"
#include "weft/ops/planning/batch_planner.h"

namespace weft {

/// A Dataset's rows in device memory: all of them, or a window of those that the next steps need.
class DeviceRows {
 public:
  /// The bytes of all rows.
  static u64 bytes(const Dataset& data);
  /// Whether all rows can stay on the device, with as much memory left again for what comes later.
  static bool fit(const Device& device, const Dataset& data);
  /// The bytes of a window, for each batch in it.
  static u64 window_bytes(const Dataset& data, const BatchCapacity& batch);

  /// Uploads all rows or, if `window_batches` is not 0, makes room for so many batches.
  DeviceRows(Device& device, const IdShape& shape, Dataset data, const BatchCapacity& batch,
             u64 window_batches);

  bool resident() const { return staged_.empty(); }
  const Tensor& words() const { return words_; }
  const EncodedPlaces& places() const { return places_; }

  /// Queues the upload of these rows, in this order, to the start of the window.
  void load_window(std::span<const u64> rows);

 private:
  void upload_all();
  void pack_bags(std::size_t field, std::span<const u64> rows);

  Device& device_;
  Dataset data_;
  EncodedPlaces places_;
  Tensor words_;
  std::vector<u32> staged_;
};

}  // namespace weft
