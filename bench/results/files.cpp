#include "weft/bench/results/files.h"

#include <fmt/format.h>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include "weft/bench/results/json_fields.h"
#include "weft/support/csv.h"
#include "weft/support/file.h"
#include "weft/support/file_kinds.h"
#include "weft/support/text.h"

namespace weft::bench {

void visit_fields(Is<OpTotal> auto& op, const auto& visit) {
  visit("name", op.name), visit("activity", op.activity), visit("calls", op.calls);
  visit("seconds", op.seconds), visit("flops", op.flops), visit("bytes", op.bytes);
  visit("limit", op.limit), visit("share_of_limit", op.share_of_limit);
}

void visit_fields(Is<Ceiling> auto& ceiling, const auto& visit) {
  visit("name", ceiling.name), visit("per_second", ceiling.per_second);
  visit("capacity_bytes", ceiling.capacity_bytes);
}

void visit_fields(Is<Profile> auto& profile, const auto& visit) {
  visit("verdict", profile.verdict), visit("steps", profile.steps);
  visit("forms", profile.variants);
  visit("compute_share", profile.compute_share), visit("memory_share", profile.memory_share);
  visit("cache_share", profile.cache_share), visit("ceilings", profile.ceilings);
  visit("input_share", profile.input_share), visit("transfer_share", profile.transfer_share);
  visit("launch_share", profile.launch_share);
  visit("communication_share", profile.communication_share), visit("ops", profile.ops);
}

void visit_fields(Is<Diagnosis::Failure> auto& failure, const auto& visit) {
  visit("name", failure.name), visit("detail", failure.detail);
}

void visit_fields(Is<Diagnosis::TestedDevice> auto& device, const auto& visit) {
  visit("id", device.id), visit("name", device.name), visit("driver", device.driver);
  visit("libraries", device.libraries), visit("gemm", device.gemm);
  visit("memory_bytes", device.memory_bytes), visit("checks", device.checks);
  visit("failures", device.failures);
}

void visit_fields(Is<Diagnosis> auto& found, const auto& visit) {
  visit("weft_version", found.weft_version), visit("commit", found.commit);
  visit("system", found.system), visit("host_cpu", found.host_cpu);
  visit("host_cores", found.host_cores), visit("host_memory_bytes", found.host_memory_bytes);
  visit("environment", found.environment), visit("unusable", found.unusable);
  visit("devices", found.devices);
}

namespace {

constexpr std::string_view kResultsFormat = "weft-bench-results";
/// Fields may be added without changing it, since readers ignore those that they do not know.
constexpr u64 kResultsVersion = 1;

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
    expect_positive("sustained_speed", result.sustained_speed, 1);
    reader.expect(result.run_samples.size() == result.run_seconds.size(), "run_samples",
                  "as long as run_seconds");
    for (const double seconds : result.run_seconds) expect_positive("run_seconds", seconds, 0);
    const std::vector<double>& controls = result.control_flops_per_second;
    reader.expect(controls.empty() || controls.size() == result.run_seconds.size(),
                  "control_flops_per_second", "as long as run_seconds");
    for (const double rate : controls) expect_positive("control_flops_per_second", rate, 0);
    for (const u64 samples : result.run_samples) expect_positive("run_samples", samples, 0);
  }
  reader("profile", result.profile);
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

bool starts_as_results_csv(const std::string& path) {
  std::error_code ignored;
  std::string head(64, '\0');
  // Reading a pipe would take its bytes from the parser.
  if (std::filesystem::is_regular_file(path, ignored)) std::ifstream(path).read(head.data(), 64);
  return head.find("workload,mode,batch_size,") != std::string::npos;
}

}  // namespace

std::string results_json(const ResultFile& file) {
  Json results = Json::array();
  for (const Result& result : file.results) {
    Json& object = results.emplace_back(Json::object());
    visit_result(result, JsonWriter{object});
    JsonWriter{object}("profile", result.profile);
  }
  Json json{{"format", kResultsFormat}, {"version", kResultsVersion}, {"complete", file.complete}};
  JsonWriter{json}("selftest", file.diagnosis);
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

std::string find_results(const std::string& name) {
  namespace fs = std::filesystem;
  std::error_code absent;
  if (name == "-" || name.find('/') != std::string::npos || fs::exists(name, absent)) return name;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", absent).parent_path().parent_path();
  std::vector<std::string> names;
  for (const fs::path& file : fs::directory_iterator(prefix / "share/weft/results", absent)) {
    if (file.extension() != ".json") continue;
    if (name == file.stem() || name == file.filename()) return file;
    names.push_back(file.stem());
  }
  if (names.empty()) return name;
  std::ranges::sort(names);
  fail(ErrorCode::io, "there is no file {}, and the results that come with Weft are {}",
       name_of_path(name), listed(names));
}

ResultFile read_results(const std::string& path) {
  if (starts_as_results_csv(path)) {
    fail(ErrorCode::bad_input,
         "{} holds results as CSV, which is for spreadsheets; this command needs the JSON form, "
         "which `weft bench --out FILE.json` writes",
         name_of_path(path));
  }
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
  JsonReader{json, path + ": damaged"}("selftest", file.diagnosis);
  for (const Json& result : reader.list("results")) {
    file.results.push_back(read_result(
        {result, fmt::format("{}: damaged: result {}", path, file.results.size() + 1)}));
  }
  // Earlier releases noted a device's memory in the self-test alone.
  for (const Diagnosis::TestedDevice& device : file.diagnosis.value_or(Diagnosis()).devices) {
    for (Result& result : file.results) {
      if (result.device_id() == device.id) result.device_memory_bytes = device.memory_bytes;
    }
  }
  return file;
}

}  // namespace weft::bench
