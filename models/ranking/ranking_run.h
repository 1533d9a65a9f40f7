#pragma once

#include "weft/models/ranking/ranking_file.h"
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/training/run_output.h"

namespace weft {

class TwoTowers;

/// A run's trials and its final fit, with their reports and checkpoints.
class RankingRun {
 public:
  /// Reads the data, and the checkpoint if the options resume. Without a device it opens theirs.
  RankingRun(const RankingSources& sources, const TrainOptions& options, TrainHooks hooks,
             std::shared_ptr<Device> device);

  /// Those it was given, and what --from adds to them.
  const TrainOptions& options() const { return position_.given; }
  const RankingData& data() const { return data_; }
  Device& device() const { return *device_; }

  /// See RunTrial. One that has been run is not run again.
  RankingMetrics trial(const TrainOptions& complete);
  ChosenSettings choose(const TrainOptions& given);
  /// Trains on all interactions, and saves the model if the options have a path for it.
  Recommender finish(const ChosenSettings& settings);
  /// Chooses and finishes, from where a checkpoint stands.
  Recommender complete();

 private:
  void note(const std::string& line) const;
  void resume(const std::string& path);
  RankingModel fit(const TrainOptions& complete, bool is_final);
  /// Takes steps until a report, a checkpoint or the end is due.
  void advance(TwoTowers& towers, u64 last_step);
  bool report(const TwoTowers& towers, double step_seconds, double epoch_seconds);
  SafetensorsWriter checkpoint_of(const TwoTowers& towers) const;

  TrainHooks hooks_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<Device> host_;
  RunFiles files_;
  RunOutput output_;
  RankingData data_;
  RankingPosition position_;
  std::optional<RankingCheckpoint> resumed_;
  double last_checkpoint_;
  bool stopped_short_ = false;
};

/// Whether the task is ranking, or the model of --from is for that.
bool asks_for_ranking(const TrainOptions& options);

/// What training with these options reads and writes.
CommandFiles files_of_ranking(const RankingSources& sources, const TrainOptions& options);

/// As options_to_resume.
TrainOptions ranking_options_to_resume(const std::string& checkpoint);

}  // namespace weft
