#pragma once

#include <string>

#include "weft/models/train.h"
#include "weft/support/file.h"

namespace weft {

// How epochs are told to programs and to people.
std::string epoch_json(u64 member, const EpochReport& epoch);
std::string epoch_line(const TrainProgress& progress, const EpochReport& epoch);
std::string progress_bar(const TrainProgress& progress);

/// The file of --log: a line of JSON for each epoch.
class EpochLog {
 public:
  /// Starts afresh.
  explicit EpochLog(const std::string& path);
  /// Goes on from a step of a member. The lines of later epochs go, since those are trained again.
  EpochLog(const std::string& path, u64 member, u64 step);

  /// `member` counts from 1.
  void add(u64 member, const EpochReport& epoch);
  /// Makes the lines outlast a power cut, as a checkpoint after them will.
  void sync() const;

 private:
  File file_;
};

}  // namespace weft
