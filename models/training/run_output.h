#pragma once

#include <optional>
#include <string>

#include "weft/models/distributed/process_group.h"
#include "weft/models/train.h"
#include "weft/models/training/epoch_log.h"
#include "weft/models/training/job.h"
#include "weft/support/command_files.h"
#include "weft/support/file_watch.h"
#include "weft/support/safe_saving.h"

namespace weft {

/// The --from model, and the vectors and ids of --init-embeddings.
std::vector<std::string> initial_weight_files(const TrainOptions& options);

/// Removes MODEL.checkpoint, from which --resume would replace a newer model.
void remove_default_checkpoint(const std::string& model);

/// What training with these options reads and writes.
CommandFiles files_of_run(const Source& source, const TrainOptions& options);

/// For a command that trains many times, and has outputs of its own.
TrainOptions without_outputs(TrainOptions options);

/// At least what the matrices of so many copies of a network take in a file.
u64 stored_bytes(const Network& network, u64 copies = 1);

/// Writes the files of a run, so that no failure to write one costs the model. In a group, all make
/// the same calls and the leader writes.
class RunOutput {
 public:
  RunOutput(const RunFiles& files, const TrainHooks& hooks, ProcessGroup* group);

  /// Throws now if the model, or a checkpoint that was asked for, would not fit.
  void check_room_for(const Job& job) const;
  /// With a `member`, it goes on from that one's `step`.
  void open_log(std::optional<u64> member, u64 step);

  /// These two only warn if they fail, and finish() throws later.
  void log(u64 member, const EpochReport& epoch);
  void save_checkpoint(const SafetensorsWriter& writer);
  /// For a run that stops. Returns where it is, which is elsewhere if its own path fails.
  std::string save_last_checkpoint(const SafetensorsWriter& writer);

  /// Saves the model, if it has a path. Then any older checkpoint beside it goes, and so does one
  /// of this run that nobody asked for, unless `keep_checkpoint`.
  void finish(FunctionRef<SafetensorsWriter()> model, bool keep_checkpoint);

 private:
  bool leads() const { return group_ == nullptr || group_->leads(); }
  /// The leader runs `work`, which may save any number of times; the others hand it their rows.
  void lead_saving(const SafetensorsWriter& writer, FunctionRef<void(SaveTo)> work) const;
  void warn(std::string& failure, const Error& error) const;

  const RunFiles& files_;
  const TrainHooks& hooks_;
  ProcessGroup* group_;
  std::optional<FileStamp> model_before_;
  std::optional<EpochLog> log_;
  std::string log_failure_;
  std::string checkpoint_failure_;
};

}  // namespace weft
