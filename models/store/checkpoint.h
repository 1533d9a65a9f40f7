#pragma once

#include <string>

#include "weft/data/encode/fingerprint.h"
#include "weft/models/store/model_file.h"

// A checkpoint is a model file with the ensemble's finished members, and the whole state of the one
// in training.
namespace weft {

/// Adds a run in progress.
void add_trainer(SafetensorsWriter& writer, Device& device, const Trainer& trainer,
                 const Fingerprint& fingerprint);

/// See Checkpoint::is_at_step_limit().
void mark_step_limit(SafetensorsWriter& writer);

/// While ranking tunes, its checkpoint has the settings that are tuned as they were `given`.
void reopen_tuned_settings(TrainOptions& options, const TrainOptions& given);

class Checkpoint {
 public:
  /// Gives advice if there is none. See reader_of() for `ranks`.
  Checkpoint(const std::string& path, std::optional<bool> ranks);

  const SafetensorsReader& reader() const { return reader_; }
  const TrainOptions& options() const { return options_; }
  /// Ranking has none.
  const std::optional<Schema>& schema() const { return schema_; }
  /// Those that have finished.
  const std::vector<MemberSummary>& members() const { return members_; }
  std::vector<Weights> read_members(Device& device, const Network& network) const {
    return weft::read_members(reader_, device, network, members_.size());
  }
  const Fingerprint& fingerprint() const { return fingerprint_; }
  /// Of the member in training.
  const TrainerPosition& position() const { return position_; }
  /// Whether a run left it when --max-steps had ended it, and not on its way there.
  bool is_at_step_limit() const;
  void restore(Device& device, Trainer& trainer) const;

 private:
  void read_ranking_version_3();

  SafetensorsReader reader_;
  TrainOptions options_;
  std::optional<Schema> schema_;
  std::vector<MemberSummary> members_;
  TrainerPosition position_;
  Fingerprint fingerprint_;
};

}  // namespace weft
