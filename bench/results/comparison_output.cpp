#include "weft/bench/results/compare.h"

#include <utility>
#include "weft/bench/results/json_fields.h"
#include "weft/bench/results/verdict.h"

namespace weft::bench {

TextTable comparison_table(const Comparison& comparison) {
  TextTable table{.header = {"case", "result set", "samples/s", "time", "speed (95% interval)",
                             "adjusted for drift", ""},
                  .text_columns = 2,
                  .ends_with_text = true};
  for (const Comparison::Work& work : comparison.works) {
    std::string name = comparison.name_of(work);
    for (const Comparison::Entry& entry : work.entries) {
      const Interval step = step_of(*entry.result);
      const u64 samples = work.spec.samples_in_step();
      std::vector<std::string> notes = marks_of(*entry.result);
      if (entry.result->host_bound)
        notes.back() += ": idle " + as_percent(entry.result->device_idle_share.value_or(0));
      if (entry.baseline) notes.insert(notes.begin(), "baseline");
      if (entry.within_noise()) notes.insert(notes.begin(), "within the noise");
      table.rows.push_back(
          {std::exchange(name, ""), entry.run, samples > 0 ? with_prefix(samples / step.value) : "",
           duration_text(step), entry.speed ? factor_text(*entry.speed) : "",
           entry.adjusted_speed ? factor_text(*entry.adjusted_speed) : "", listed(notes)});
    }
  }
  return table;
}

TextTable clock_table(const Comparison& comparison) {
  TextTable table{.header = {"case", "from", "to", "clock", "faster by", "speed", "time saved",
                             "for each 1% of clock", ""},
                  .text_columns = 4,
                  .ends_with_text = true};
  for (const ClockGain& gain : comparison.clock_gains) {
    const char* note = gain.speed.is_difference() ? "" : "within the noise";
    table.rows.push_back({gain.work, gain.from, gain.to, gain.clock, as_percent(gain.clock_gain),
                          factor_text(gain.speed), as_percent(gain.time_gain()),
                          fmt::format("{:.2f}%", gain.ratio()),
                          gain.confounded ? "another clock changed too" : note});
  }
  return table;
}

std::string comparison_json(const std::vector<ResultSet>& runs, const Comparison& comparison) {
  Json scores = Json::array();
  for (const ResultSet& run : runs) {
    if (const std::optional<Summary> score = score_of(run)) {
      scores.push_back({{"run", run.name}, {"disturbed", score->disturbed}});
      write_interval(scores.back(), "score", score->mean);
    }
  }
  Json works = Json::array();
  for (const Comparison::Work& work : comparison.works) {
    Json& object = works.emplace_back(Json::object());
    visit_case(work.spec, JsonWriter{object});
    object.erase("threads");
    object["fingerprint"] = work.fingerprint;
    for (const Comparison::Entry& entry : work.entries) {
      const JsonWriter write{object["ranking"].emplace_back(Json::object())};
      const Result& result = *entry.result;
      write("run", entry.run), write_interval(write.object, "step_seconds", step_of(result));
      write("step_seconds_sd", result.step_seconds_sd.value_or(0));
      if (entry.speed) write_interval(write.object, "speed", *entry.speed);
      write("within_noise", entry.within_noise()), write("disturbed", result.disturbed);
      if (entry.adjusted_speed)
        write_interval(write.object, "adjusted_speed", *entry.adjusted_speed);
      write("host_bound", result.host_bound), write("device_idle_share", result.device_idle_share);
    }
  }
  Json clocks = Json::array();
  for (const ClockGain& gain : comparison.clock_gains) {
    const JsonWriter write{clocks.emplace_back(Json::object())};
    write("case", gain.work), write("from", gain.from), write("to", gain.to);
    write("clock", gain.clock), write("clock_gain", gain.clock_gain);
    write("time_gain", gain.time_gain()), write("time_gain_per_clock_gain", gain.ratio());
    write_interval(write.object, "speed", gain.speed);
    write("within_noise", !gain.speed.is_difference());
    write("other_clock_changed", gain.confounded);
  }
  return file_text({{"baseline", comparison.baseline},
                    {"verdict", speed_verdict(runs)},
                    {"scores", scores},
                    {"cases", works},
                    {"not_ranked", comparison.not_ranked},
                    {"clocks", clocks}});
}

}  // namespace weft::bench
