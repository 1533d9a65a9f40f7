#include "weft/bench/results/files.h"

#include <fmt/format.h>
#include "weft/bench/results/json_fields.h"
#include "weft/support/csv.h"
#include "weft/support/file_kinds.h"

namespace weft::bench {
namespace {

constexpr std::string_view kResultsFormat = "weft-bench-results";
/// Fields may be added without changing it, since readers ignore those that they do not know.
constexpr u64 kResultsVersion = 1;

template <class SomeOp, class Visit>
void visit_op(SomeOp& op, const Visit& visit) {
  visit("name", op.name), visit("activity", op.activity), visit("calls", op.calls);
  visit("seconds", op.seconds), visit("flops", op.flops), visit("bytes", op.bytes);
}

template <class SomeProfile, class Visit>
void visit_profile(SomeProfile& profile, const Visit& visit) {
  visit("verdict", profile.verdict), visit("steps", profile.steps);
  visit("forms", profile.forms);
  visit("compute_share", profile.compute_share), visit("memory_share", profile.memory_share);
  visit("input_share", profile.input_share), visit("transfer_share", profile.transfer_share);
  visit("launch_share", profile.launch_share);
  visit("communication_share", profile.communication_share);
}

template <class SomeDiagnosis, class Visit>
void visit_diagnosis(SomeDiagnosis& found, const Visit& visit) {
  visit("weft_version", found.weft_version), visit("commit", found.commit);
  visit("system", found.system), visit("host_cpu", found.host_cpu);
  visit("host_cores", found.host_cores), visit("host_memory_bytes", found.host_memory_bytes);
  visit("environment", found.environment), visit("unusable", found.unusable);
}

template <class SomeDevice, class Visit>
void visit_tested(SomeDevice& device, const Visit& visit) {
  visit("id", device.id), visit("name", device.name), visit("driver", device.driver);
  visit("libraries", device.libraries), visit("gemm", device.gemm);
  visit("memory_bytes", device.memory_bytes), visit("checks", device.checks);
}

Json diagnosis_json(const Diagnosis& diagnosis) {
  Json json;
  visit_diagnosis(diagnosis, JsonWriter{json});
  Json& devices = json["devices"] = Json::array();
  for (const Diagnosis::TestedDevice& device : diagnosis.devices) {
    Json& object = devices.emplace_back();
    visit_tested(device, JsonWriter{object});
    Json& failures = object["failures"] = Json::array();
    for (const auto& [name, detail] : device.failures)
      failures.push_back({{"name", name}, {"detail", detail}});
  }
  return json;
}

Diagnosis read_diagnosis(const JsonReader& reader) {
  Diagnosis diagnosis;
  visit_diagnosis(diagnosis, reader);
  for (const Json& object : reader.list("devices")) {
    const JsonReader inner{object, reader.place};
    Diagnosis::TestedDevice& device = diagnosis.devices.emplace_back();
    visit_tested(device, inner);
    for (const Json& failure : inner.list("failures")) {
      const JsonReader read{failure, reader.place};
      read("name", device.failures.emplace_back().name);
      read("detail", device.failures.back().detail);
    }
  }
  return diagnosis;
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
    cells.push_back(spreadsheet_cell(text));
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
  Json json{{"format", kResultsFormat}, {"version", kResultsVersion}, {"complete", file.complete}};
  if (file.diagnosis) json["selftest"] = diagnosis_json(*file.diagnosis);
  json["results"] = std::move(results);
  return file_text(json);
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
  refuse_other_kinds(path, Wanted::results);
  const Json json = parse_json_file(path);
  const JsonReader reader{json, path};
  std::string format;
  reader("format", format);
  if (format != kResultsFormat)
    fail(ErrorCode::bad_input, "{}: not a result file; `weft bench --out FILE` writes one", path);
  reader.expect(json.contains("version"), "version", "there");
  check_version(reader, kResultsVersion);
  ResultFile file;
  reader("complete", file.complete);
  if (json.contains("selftest"))
    file.diagnosis = read_diagnosis({json["selftest"], path + ": damaged: selftest"});
  for (const Json& result : reader.list("results")) {
    file.results.push_back(read_result(
        {result, fmt::format("{}: damaged: result {}", path, file.results.size() + 1)}));
  }
  return file;
}

}  // namespace weft::bench
