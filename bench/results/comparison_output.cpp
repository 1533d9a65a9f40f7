#include "weft/bench/results/compare.h"

#include <utility>
#include "weft/bench/results/json_fields.h"

namespace weft::bench {

TextTable comparison_table(const Comparison& comparison) {
  TextTable table{.header = {"case", "result set", "samples/s", "step", "speed", ""},
                  .text_columns = 2,
                  .ends_with_text = true};
  for (const Comparison::Work& work : comparison.works) {
    std::string name = comparison.name_of(work);
    for (const Comparison::Entry& entry : work.entries) {
      const auto [mean, sd] = entry.step;
      std::vector<std::string> notes;
      if (entry.baseline) notes.emplace_back("baseline");
      if (entry.within_noise) notes.emplace_back("within the noise");
      if (entry.host_bound)
        notes.push_back("host-bound: idle " + as_percent(entry.device_idle_share.value_or(0)));
      table.rows.push_back(
          {std::exchange(name, ""), entry.run,
           work.spec.batch_size > 0 ? with_prefix(work.spec.batch_size / mean) : "",
           with_spread(as_duration(mean), mean, sd > 0 ? Figure(sd) : Figure()),
           entry.speed ? as_factor(entry.speed.value_or(0)) : "", listed(notes)});
    }
  }
  return table;
}

TextTable clock_table(const Comparison& comparison) {
  TextTable table{.header = {"case", "from", "to", "clock", "faster by", "time saved",
                             "for each 1% of clock", ""},
                  .text_columns = 4,
                  .ends_with_text = true};
  for (const ClockGain& gain : comparison.clock_gains) {
    const char* note = gain.within_noise ? "within the noise" : "";
    table.rows.push_back({gain.work, gain.from, gain.to, gain.clock, as_percent(gain.clock_gain),
                          as_percent(gain.time_gain), fmt::format("{:.2f}%", gain.ratio()),
                          gain.confounded ? "another clock changed too" : note});
  }
  return table;
}

std::string comparison_json(const Comparison& comparison) {
  Json works = Json::array();
  for (const Comparison::Work& work : comparison.works) {
    Json& object = works.emplace_back(Json::object());
    visit_case(work.spec, JsonWriter{object});
    object.erase("threads");
    object["fingerprint"] = work.fingerprint;
    for (const Comparison::Entry& entry : work.entries) {
      const JsonWriter write{object["ranking"].emplace_back(Json::object())};
      write("run", entry.run), write("step_seconds", entry.step.mean);
      write("step_seconds_sd", entry.step.sd), write("speed", entry.speed);
      write("within_noise", entry.within_noise), write("host_bound", entry.host_bound);
      write("device_idle_share", entry.device_idle_share);
    }
  }
  Json clocks = Json::array();
  for (const ClockGain& gain : comparison.clock_gains) {
    const JsonWriter write{clocks.emplace_back(Json::object())};
    write("case", gain.work), write("from", gain.from), write("to", gain.to);
    write("clock", gain.clock), write("clock_gain", gain.clock_gain);
    write("time_gain", gain.time_gain), write("time_gain_per_clock_gain", gain.ratio());
    write("within_noise", gain.within_noise), write("other_clock_changed", gain.confounded);
  }
  return file_text({{"baseline", comparison.baseline},
                    {"cases", works},
                    {"not_ranked", comparison.not_ranked},
                    {"clocks", clocks}});
}

}  // namespace weft::bench
