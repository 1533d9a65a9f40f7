#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/models/model.h"
#include "weft/models/store/safetensors.h"

// Models and checkpoints on disk; docs/formats.md describes them. A checkpoint is a model file with
// the ensemble's finished members, and the whole state of the one in training.
namespace weft {

enum class FileKind { model, checkpoint, weights };

/// Raise it with any change that an earlier release would misread, and keep reading the old ones.
constexpr u64 kModelFormatVersion = 1;

/// The device and the weights must stay as they are until the writer has saved.
SafetensorsWriter model_writer(FileKind kind, Device& device, const ModelDescription& description,
                               const Network& network, const std::vector<Weights>& members);

/// Adds a run in progress. `fingerprint` is that of its data.
void add_trainer(SafetensorsWriter& writer, Device& device, const Trainer& trainer,
                 u64 fingerprint);

/// A file that has passed every check: its kind, version, length and checksum.
class ModelFile {
 public:
  ModelFile(const std::string& path, FileKind kind);

  const std::string& name() const { return reader_.name(); }
  const ModelDescription& description() const { return description_; }
  std::vector<Weights> read_members(Device& device) const;
  /// `network` is the file's, or a share of it.
  std::vector<Weights> read_members(Device& device, const Network& network) const;

  // Of a checkpoint.
  u64 data_fingerprint() const { return fingerprint_; }
  void restore(Device& device, Trainer& trainer) const;

 private:
  SafetensorsReader reader_;
  ModelDescription description_;
  TrainerPosition position_;
  u64 fingerprint_ = 0;
};

}  // namespace weft
