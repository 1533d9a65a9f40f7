#pragma once

#include <memory>
#include <span>

#include "weft/models/layers/objective.h"
#include "weft/models/metrics.h"
#include "weft/models/step/batch_source.h"
#include "weft/models/step/table_store.h"

namespace weft {

/// Runs all of `rows` through one of a network's towers.
using RunTower = FunctionRef<void(u32 tower, const Dataset& rows, TakeOutputs take)>;

/// The samples that a network trains on, in batches of one size, with the objective that reads
/// those batches and any samples that are held out.
class TrainingSet {
 public:
  virtual ~TrainingSet() = default;

  virtual const Objective& objective() const = 0;
  /// In an epoch.
  virtual u64 samples() const = 0;
  /// The inverse of a full batch's weight, so that the unit of the weights does not matter.
  virtual float gradient_scale() const = 0;
  /// Of one tower's batch, where so many processes divide each.
  virtual BatchCapacity capacity(u32 tower, u32 workers) const = 0;
  /// The rows, if all full batches have one shape. A device can then size its launches by one.
  virtual const Dataset* uniform_rows() const { return nullptr; }

  /// `batches` and `settings` have an entry for each tower. The set must outlive the source.
  virtual std::unique_ptr<BatchSource> make_source(Device& device, std::span<Batch* const> batches,
                                                   std::vector<BatchSettings> settings,
                                                   BatchSource::Work work) const = 0;

  virtual bool validates() const = 0;
  /// The metrics of the held-out samples. `run` uses `weights`, which `holder` has.
  virtual Metrics score(Device& holder, const Weights& weights, RunTower run) const = 0;
};

}  // namespace weft
