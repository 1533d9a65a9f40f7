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

class Checkpoint : public ModelFile {
 public:
  explicit Checkpoint(const std::string& path);

  const Fingerprint& fingerprint() const { return fingerprint_; }
  /// Of the member in training.
  const TrainerPosition& position() const { return position_; }
  /// Whether a run left it when --max-steps had ended it, and not on its way there.
  bool is_at_step_limit() const;
  void restore(Device& device, Trainer& trainer) const;

 private:
  TrainerPosition position_;
  Fingerprint fingerprint_;
};

}  // namespace weft
