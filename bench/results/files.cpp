#include "weft/bench/results/files.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "weft/bench/profile/profile.h"
#include "weft/bench/results/compare.h"
#include "weft/bench/results/cost.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kResultsFormat = "weft-bench-results";

std::string dumped(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Collects fields, and leaves out the figures that are absent.
struct JsonWriter {
  Json& object;

  template <class Value>
  void operator()(const char* name, const Value& value) const {
    object[name] = value;
  }
  void operator()(const char* name, const Figure& value) const {
    if (value) object[name] = *value;
  }
};

/// Fills the fields that are there. Others keep their defaults, and unknown ones are passed over.
struct JsonReader {
  const Json& object;
  std::string place;

  template <class Value>
  void operator()(const char* name, Value& value) const {
    if (const auto found = object.find(name); found != object.end()) take(name, *found, value);
  }

  void expect(bool condition, std::string_view name, std::string_view kind) const {
    if (!condition) fail(ErrorCode::bad_input, "{}: \"{}\" must be {}", place, name, kind);
  }

  void take(const char* name, const Json& json, std::string& value) const {
    expect(json.is_string(), name, "text");
    value = json.get<std::string>();
  }
  void take(const char* name, const Json& json, bool& value) const {
    expect(json.is_boolean(), name, "true or false");
    value = json.get<bool>();
  }
  void take(const char* name, const Json& json, u64& value) const {
    expect(json.is_number_unsigned(), name, "a whole number, 0 or more");
    value = json.get<u64>();
  }
  void take(const char* name, const Json& json, double& value) const {
    expect(json.is_number() && json.get<double>() >= 0 && json.get<double>() < 1e30, name,
           "a number from 0 to 1e30");
    value = json.get<double>();
  }
  void take(const char* name, const Json& json, Figure& value) const {
    if (!json.is_null()) take(name, json, value.emplace());
  }
  template <class Element>
  void take(const char* name, const Json& json, std::vector<Element>& values) const {
    expect(json.is_array(), name, "a list");
    for (const Json& element : json) take(name, element, values.emplace_back());
  }

  const Json& list(const char* name) const {
    const auto found = object.find(name);
    expect(found != object.end() && found->is_array(), name, "a list");
    for (const Json& element : *found) expect(element.is_object(), name, "a list of objects");
    return *found;
  }
};

template <class SomeOp, class Visit>
void visit_op(SomeOp& op, const Visit& visit) {
  visit("name", op.name), visit("activity", op.activity), visit("calls", op.calls);
  visit("seconds", op.seconds), visit("flops", op.flops), visit("bytes", op.bytes);
}

template <class SomeProfile, class Visit>
void visit_profile(SomeProfile& profile, const Visit& visit) {
  visit("verdict", profile.verdict), visit("steps", profile.steps);
  visit("compute_share", profile.compute_share), visit("memory_share", profile.memory_share);
  visit("input_share", profile.input_share), visit("transfer_share", profile.transfer_share);
  visit("launch_share", profile.launch_share);
  visit("communication_share", profile.communication_share);
}

Json parse_json_file(const std::string& path) {
  const File file = File::open(path);
  std::string text;
  std::array<char, 65536> block{};
  while (const u64 size = file.read(block.data(), block.size(), {})) {
    text.append(block.data(), size);
    if (text.size() >> 28 != 0) fail(ErrorCode::bad_input, "{}: too large for this format", path);
  }
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > 32) fail(ErrorCode::bad_input, "{}: damaged: nested too deeply", path);
    return true;
  };
  try {
    Json json = Json::parse(text, limit_depth);
    if (!json.is_object()) fail(ErrorCode::bad_input, "{}: damaged: not a JSON object", path);
    return json;
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail(ErrorCode::bad_input, "{}: damaged, or not JSON: {}", path,
         printable(std::string(reason.substr(reason.find(' ') + 1, 200))));
  }
}

void check_version(const JsonReader& reader) {
  u64 version = kFormatVersion;
  reader("version", version);
  reader.expect(version > 0, "version", "1 or more");
  if (version <= kFormatVersion) return;
  fail(
      ErrorCode::bad_input,
      "{}: has format version {}, from a newer Weft; this one reads up to version {}. Upgrade Weft",
      reader.place, version, kFormatVersion);
}

Result read_result(const JsonReader& reader) {
  Result result;
  for (const char* name : {"workload", "backend", "device", "status", "verified"})
    reader.expect(reader.object.contains(name), name, "there");
  visit_result(result, reader);
  if (result.status == kOk && result.verified) {
    reader.expect(!result.fingerprint.empty(), "fingerprint", "there in a timed result");
    const auto expect_positive = [&](const char* name, Figure figure, double if_absent) {
      reader.expect(figure.value_or(if_absent) > 1e-30, name, "above 0 in a timed result");
    };
    expect_positive("step_seconds", result.step_seconds, 0);
    expect_positive("samples_per_second", result.samples_per_second, 1);
    expect_positive("epoch_seconds", result.epoch_seconds, 1);
  }
  if (const auto found = reader.object.find("profile"); found != reader.object.end()) {
    const JsonReader inner{*found, reader.place};
    Profile& profile = result.profile.emplace();
    visit_profile(profile, inner);
    for (const Json& op : inner.list("ops"))
      visit_op(profile.ops.emplace_back(), JsonReader{op, reader.place});
  }
  return result;
}

struct CsvWriter {
  std::vector<std::string>& cells;

  void operator()(const char*, const std::string& text) const {
    std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
    for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
    const bool plain = cell.find_first_of(",;\"\t\r\n") == std::string::npos;
    cells.push_back(plain ? cell : '"' + cell + '"');
  }
  void operator()(const char*, const Figure& value) const {
    cells.push_back(value ? fmt::format("{}", *value) : "");
  }
  template <class Element>
  void operator()(const char* name, const std::vector<Element>& values) const {
    (*this)(name, fmt::format("{}", fmt::join(values, " ")));
  }
  template <class Value>
  void operator()(const char*, const Value& value) const {
    cells.push_back(fmt::format("{}", value));
  }
};

}  // namespace

std::string results_json(const ResultFile& file) {
  Json results = Json::array();
  for (const Result& result : file.results) {
    Json& object = results.emplace_back(Json::object());
    visit_result(result, JsonWriter{object});
    if (!result.profile) continue;
    Json& profile = object["profile"];
    visit_profile(*result.profile, JsonWriter{profile});
    profile["ops"] = Json::array();
    for (const OpTotal& op : result.profile->ops)
      visit_op(op, JsonWriter{profile["ops"].emplace_back(Json::object())});
  }
  return dumped({{"format", kResultsFormat},
                 {"version", kFormatVersion},
                 {"complete", file.complete},
                 {"results", results}}) +
         "\n";
}

std::string results_csv(const ResultFile& file) {
  std::vector<std::string> cells;
  const Result blank;
  visit_result(blank, [&](const char* name, const auto&) { cells.emplace_back(name); });
  std::string text = fmt::format("{}\n", fmt::join(cells, ","));
  for (const Result& result : file.results) {
    cells.clear();
    visit_result(result, CsvWriter{cells});
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

ResultFile read_results(const std::string& path) {
  const Json json = parse_json_file(path);
  const JsonReader reader{json, path};
  std::string format;
  reader("format", format);
  if (format != kResultsFormat)
    fail(ErrorCode::bad_input, "{}: not a result file; `weft bench --out FILE` writes one", path);
  reader.expect(json.contains("version"), "version", "there");
  check_version(reader);
  ResultFile file;
  reader("complete", file.complete);
  for (const Json& result : reader.list("results")) {
    file.results.push_back(read_result(
        {result, fmt::format("{}: damaged: result {}", path, file.results.size() + 1)}));
  }
  return file;
}

Suite read_suite(const std::string& path) {
  const Json json = parse_json_file(path);
  const JsonReader reader{json, path};
  check_version(reader);
  for (const auto& field : json.items()) {
    reader.expect(is_one_of(field.key(), "version runs seconds steps cases"), field.key(),
                  "one of version, runs, seconds, steps and cases");
  }
  Suite suite{.name = path};
  Timing& timing = suite.timing;
  reader("runs", timing.runs), reader("seconds", timing.seconds), reader("steps", timing.steps);
  for (const Json& object : reader.list("cases")) {
    CaseGrid& grid = suite.grids.emplace_back();
    for (const auto& field : object.items()) {
      std::vector<std::string> values;
      for (const Json& value : field.value().is_array() ? field.value() : Json{field.value()})
        values.push_back(value.is_string() ? value.get<std::string>() : dumped(value, -1));
      grid.emplace_back(field.key(), std::move(values));
    }
  }
  reader.expect(!suite.grids.empty(), "cases", "a list of at least one case");
  return suite;
}

void write_text_file(const std::string& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text.data(), text.size());
  file.commit();
}

std::string trace_json(const Trace& trace) {
  std::vector<std::string> events;
  double origin = 0;
  u64 process = 0;
  for (const auto& [name, run] : trace.runs()) {
    events.push_back(
        fmt::format(R"({{"name":"process_name","ph":"M","pid":{},"args":{{"name":{}}}}})",
                    ++process, dumped(name)));
    for (const ProfileEvent& event : run) {
      if (origin == 0) origin = event.start;
      events.push_back(fmt::format(
          R"({{"name":{},"cat":"{}","ph":"X","pid":{},"tid":1,"ts":{:.3f},"dur":{:.3f},)"
          R"("args":{{"flops":{},"bytes":{}}}}})",
          dumped(event.name), to_string(event.activity), process, (event.start - origin) * 1e6,
          event.seconds * 1e6, event.flops, event.bytes));
    }
  }
  return fmt::format("{{\"traceEvents\":[\n{}\n]}}\n", fmt::join(events, ",\n"));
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
      write("within_noise", entry.within_noise);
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
  return dumped({{"baseline", comparison.baseline},
                 {"cases", works},
                 {"not_ranked", comparison.not_ranked},
                 {"clocks", clocks}}) +
         "\n";
}

std::string cost_json(const CostReport& report) {
  Json json = Json::object();
  const JsonWriter write{json};
  write("owned_cost_per_hour", report.owned_per_hour);
  const auto write_break_even = [&](const char* name, const std::optional<BreakEven>& even) {
    if (!even) return;
    json[name] = {{"never", !even->hours}, {"rented_slowdown", even->rented_slowdown}};
    JsonWriter{json[name]}("hours", even->hours);
    JsonWriter{json[name]}("days", even->days);
  };
  write_break_even("break_even", report.raw);
  write_break_even("adjusted_break_even", report.adjusted);
  json["epochs"] = Json::array();
  for (const EpochCost& epoch : report.epochs) {
    const JsonWriter row{json["epochs"].emplace_back(Json::object())};
    row("case", epoch.work), row("run", epoch.run), row("epoch_seconds", epoch.seconds);
    row("owned_cost", epoch.owned), row("rented_cost", epoch.rented);
  }
  return dumped(json) + "\n";
}

}  // namespace weft::bench
