#include "weft/bench/profile/trace.h"

#include <array>
#include <cmath>
#include "weft/bench/results/json_fields.h"

namespace weft::bench {

std::string_view to_string(Activity activity) {
  constexpr std::array kNames{"compute", "input", "transfer", "communication", "waiting"};
  return kNames.at(static_cast<std::size_t>(activity));
}

std::string trace_json(const Trace& trace) {
  const auto microseconds = [](double seconds) { return std::round(seconds * 1e9) / 1e3; };
  Json events = Json::array();
  double origin = 0;
  u64 process = 0;
  for (const auto& [name, run] : trace.runs()) {
    events.push_back(
        {{"name", "process_name"}, {"ph", "M"}, {"pid", ++process}, {"args", {{"name", name}}}});
    for (const ProfileEvent& event : run) {
      if (origin == 0) origin = event.start;
      events.push_back({{"name", event.name},
                        {"cat", to_string(event.activity)},
                        {"ph", "X"},
                        {"pid", process},
                        {"tid", 1},
                        {"ts", microseconds(event.start - origin)},
                        {"dur", microseconds(event.seconds)},
                        {"args", {{"flops", event.flops}, {"bytes", event.bytes}}}});
    }
  }
  return json_text({{"traceEvents", std::move(events)}}) + "\n";
}

}  // namespace weft::bench
