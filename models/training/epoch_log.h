#pragma once

#include <fstream>
#include <string>

#include "weft/models/trainer.h"

namespace weft {

/// The file of --log: a line of JSON for each epoch.
class EpochLog {
 public:
  EpochLog(const std::string& path, bool append);

  /// `member` counts from 1.
  void add(u64 member, const EpochReport& epoch);

 private:
  std::string path_;
  std::ofstream file_;
};

}  // namespace weft
