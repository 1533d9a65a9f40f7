#pragma once

#include <string>
#include <vector>
#include "weft/runtime/profiler.h"

namespace weft::bench {

/// Events for chrome://tracing or Perfetto. It keeps the first ones of each run, up to a limit.
class Trace {
 public:
  using Run = std::pair<std::string, std::vector<ProfileEvent>>;

  /// Later events belong to a run of this name.
  void begin_run(std::string name) { runs_.emplace_back().first = std::move(name); }
  void add(const ProfileEvent& event) {
    constexpr std::size_t kMostEventsInRun = 50'000;
    if (runs_.back().second.size() < kMostEventsInRun) runs_.back().second.push_back(event);
  }
  const std::vector<Run>& runs() const { return runs_; }

 private:
  std::vector<Run> runs_;
};

std::string_view to_string(Activity activity);

std::string trace_json(const Trace& trace);

}  // namespace weft::bench
