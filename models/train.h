#pragma once

#include <functional>
#include <memory>
#include <string>

#include "weft/models/model.h"

namespace weft {

struct TrainProgress {
  u64 member = 0;  ///< Of the ensemble, from 1.
  u64 members = 0;
  u64 epoch = 0;  ///< From 1.
  u64 epochs = 0;
  u64 step_in_epoch = 0;
  u64 steps_in_epoch = 0;
  double train_loss = 0;  ///< So far in this epoch.
  double samples_per_second = 0;
  double seconds_left_in_epoch = 0;
  /// Present in the call that ends an epoch, but for those of refitting, which nothing judges.
  std::optional<EpochReport> finished;
  /// The number of epochs has been found, and this member trains on all the rows.
  bool refitting = false;
};

struct TrainHooks {
  /// A line that the user should see: the device, what was inferred, what was skipped.
  std::function<void(const std::string&)> note;
  /// Called now and then while the data is read. Returning false stops the run.
  std::function<bool()> reading;
  /// Called once, when the data is read and every check has passed.
  std::function<void()> started;
  /// Called about ten times a second, and after each epoch. Returning false stops the run: it saves
  /// a checkpoint if it has a path for one, and throws Error with ErrorCode::cancelled.
  std::function<bool(const TrainProgress&)> progress;
  /// Asked after each epoch's `progress`. Returning true ends that network's training there, as
  /// early stopping would.
  std::function<bool()> enough;
};

/// Reads the data and trains a model. If `options.out` is set it is checked first, and saved to
/// last. Without a device it opens the one that the options name. A device keeps the precision
/// that it was opened for, and options that name another are refused.
/// `validation` takes the place of `options.validation`.
WEFT_API Model train(const Source& source, const TrainOptions& options,
                     const TrainHooks& hooks = {}, std::shared_ptr<Device> device = nullptr,
                     const std::optional<Source>& validation = std::nullopt);

/// The same, on data that is already encoded.
WEFT_API Model train(const TrainingData& data, const TrainOptions& options, const TrainHooks& hooks,
                     std::shared_ptr<Device> device);

/// The options a checkpoint was made with, set to resume from it.
WEFT_API TrainOptions options_to_resume(const std::string& checkpoint);

}  // namespace weft
