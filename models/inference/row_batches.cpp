#include "weft/models/inference/row_batches.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "weft/models/inference/scorer.h"

namespace weft {

void for_each_batch(const Model& model, const Dataset& rows,
                    FunctionRef<void(const Dataset& batch, u64 first)> visit) {
  // A power of two, as the network's own batches are, so that none of those is split.
  const u64 predictions = u64{1} << (model.device().info().is_gpu ? 22 : 20);
  const u64 most = std::max<u64>(std::bit_floor(predictions / model.prediction_width()), 32);
  for (u64 first = 0; first < rows.rows; first += most) {
    const u64 count = std::min(most, rows.rows - first);
    const auto part = [&](auto values) {
      const u64 in_row = values.size() / rows.rows;
      return values.subspan(first * in_row, count * in_row);
    };
    Dataset batch{count,
                  part(rows.ids),
                  rows.bags,
                  part(rows.numbers),
                  part(rows.targets),
                  part(rows.weights),
                  rows.storage};
    for (Bags& bags : batch.bags) bags.offsets = bags.offsets.subspan(first, count + 1);
    visit(batch, first);
  }
}

Metrics score_rows(const Model& model, const Dataset& rows) {
  Scorer metrics(target_objective(model.network()));
  for_each_batch(model, rows, [&](const Dataset& batch, u64) {
    std::vector<double> predictions = model.predict(batch);
    metrics.objective().from_target_units(predictions);
    metrics.add(predictions, batch);
  });
  return metrics.finish();
}

EncodeSummary with_notice(Device& device, EncodeSummary summary) {
  const std::lock_guard lock(device.turn());
  if (std::string notice = device.take_notice(); !notice.empty())
    summary.notes.push_back(std::move(notice));
  return summary;
}

}  // namespace weft
