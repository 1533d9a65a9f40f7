#pragma once

#include <string>
#include <vector>

#include "weft/models/sweep/trial.h"
#include "weft/support/file.h"

namespace weft {

/// The trials that sweeps have ended, on disk: a line that names the format and its version, then a
/// line of JSON for each. One sweep at a time may have it open.
class Journal {
 public:
  /// Raise it with any change that an earlier release would misread, and keep reading the old ones.
  static constexpr u64 kVersion = 3;

  /// That of the release that began it, whose defaults its sweep keeps. kVersion if there is none.
  static u64 version_of(const std::string& path);

  /// Creates it if need be. A last line that a crash cut short is dropped.
  explicit Journal(const std::string& path);

  /// Those that were there when it was opened.
  const std::vector<Trial>& trials() const { return trials_; }
  /// If no key has a second part yet, records the trials again under the `planned` keys that
  /// begin with theirs.
  void complete_keys(const std::vector<Trial>& planned);
  /// It is on the disk when this returns.
  void add(const Trial& trial) { append(to_json(trial)); }

 private:
  void check_first_line(std::string_view line) const;
  void append(const std::string& line);

  File file_;
  u64 size_ = 0;
  std::vector<Trial> trials_;
};

}  // namespace weft
