#pragma once

#include <string>

#include "weft/models/store/model_file.h"

// A checkpoint is a model file with the ensemble's finished members, and the whole state of the one
// in training.
namespace weft {

/// Identifies the encoded rows, so that a run resumes on the data it started with.
u64 fingerprint_of(const TrainingData& data);

/// Adds a run in progress. `fingerprint` is that of its data.
void add_trainer(SafetensorsWriter& writer, Device& device, const Trainer& trainer,
                 u64 fingerprint);

/// See Checkpoint::is_at_step_limit().
void mark_step_limit(SafetensorsWriter& writer);

class Checkpoint : public ModelFile {
 public:
  explicit Checkpoint(const std::string& path);

  u64 data_fingerprint() const { return fingerprint_; }
  /// Of the member in training.
  const TrainerPosition& position() const { return position_; }
  /// Whether a run left it when --max-steps had ended it, and not on its way there.
  bool is_at_step_limit() const;
  void restore(Device& device, Trainer& trainer) const;

 private:
  TrainerPosition position_;
  u64 fingerprint_ = 0;
};

}  // namespace weft
