#pragma once

#include <algorithm>
#include <string>

#include "weft/models/model.h"

namespace weft {

/// The files of a run. An empty path means no such file.
struct RunFiles {
  std::string model;
  std::string log;
  std::string resume;
  /// --checkpoint, or else the file that the run resumes from, or else one beside the model.
  std::string checkpoint;
  u64 checkpoint_every = 0;  ///< In steps; 0 for never.
  bool checkpoint_each_epoch = false;
  /// Nobody asked for the checkpoint, so it goes once the model is saved.
  bool checkpoint_is_safeguard = false;

  bool checkpoint_was_asked_for() const { return checkpoint_each_epoch || checkpoint_every > 0; }
};

RunFiles run_files(const TrainOptions& options);

/// A fit with every choice made. Training reads this, and never the user's options.
struct TrainPlan {
  TrainOptions options;  ///< Complete. They are a record, not an input.
  Network network;
  TrainerSettings trainer;  ///< Of the first member.
  u64 members = 1;
  u64 max_steps = 0;  ///< Of each member; 0 for no limit.
  /// The first networks find the number of epochs, and the others train on all the rows.
  bool refits = false;
  /// Of those first networks, each with other validation rows, so many are members. With 0 there is
  /// one, and it is not kept.
  u64 folds = 0;
  bool only_tunes = false;    ///< It judges some settings, and has no log or model.
  Architecture architecture;  ///< Of a network on targets.

  bool drops_first() const { return refits && folds == 0; }
  u64 networks() const { return members + (drops_first() ? 1 : 0); }
  /// The networks that come before any that is refitted.
  u64 validated() const { return refits ? std::max<u64>(folds, 1) : members; }
};

/// Chooses from the data whatever the options leave open. `earlier` is the model of --from.
TrainPlan plan_training(const TrainOptions& options, const TrainingData& data,
                        const ModelDescription* earlier = nullptr);

}  // namespace weft
