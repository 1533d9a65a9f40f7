#include "weft/bench/suite_file.h"

#include <algorithm>

#include "weft/bench/results/json_fields.h"
#include "weft/bench/workloads/network_json.h"
#include "weft/support/file_kinds.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

constexpr u64 kSuiteVersion = 3;

/// The lowest that has all of the suite's fields.
u64 version_for(const std::vector<Case>& cases, const Suite& suite) {
  const auto is_of_third = [](const Case& spec) {
    return spec.jobs > 0 || spec.sustained > 0 || spec.target_loss > 0 || spec.mode == kQualityMode;
  };
  return suite.network || std::ranges::any_of(cases, is_of_third) ? 3 : suite.selftest ? 2 : 1;
}

}  // namespace

Suite read_suite(const std::string& path) {
  refuse_other_kinds(path, Wanted::suite);
  const Json json = parse_json_file(path);
  const JsonReader reader{json, path};
  check_version(reader, kSuiteVersion);
  for (const auto& field : json.items()) {
    reader.expect(is_one_of(field.key(), "version runs seconds steps selftest network cases"),
                  field.key(), "one of version, runs, seconds, steps, selftest, network and cases");
  }
  Suite suite{.name = path};
  Timing& timing = suite.timing;
  reader("runs", timing.runs), reader("seconds", timing.seconds), reader("steps", timing.steps);
  reader("selftest", suite.selftest);
  if (json.contains("network")) suite.network = read_network({json["network"], path + ": network"});
  for (const Json& object : reader.list("cases")) {
    CaseGrid& grid = suite.grids.emplace_back();
    for (const auto& field : object.items()) {
      std::vector<std::string> values;
      for (const Json& value : field.value().is_array() ? field.value() : Json{field.value()})
        values.push_back(value.is_string() ? value.get<std::string>() : json_text(value));
      grid.emplace_back(field.key(), std::move(values));
    }
  }
  reader.expect(!suite.grids.empty(), "cases", "a list of at least one case");
  return suite;
}

std::string suite_json(const std::vector<Case>& cases, const Suite& suite) {
  Json json{{"version", version_for(cases, suite)},
            {"runs", suite.timing.runs},
            {"seconds", suite.timing.seconds}};
  if (suite.timing.steps > 0) json["steps"] = suite.timing.steps;
  if (suite.selftest) json["selftest"] = true;
  if (suite.network) json["network"] = network_json(*suite.network);
  Json usual;
  const Case blank{.workload = ""};
  visit_case(blank, JsonWriter{usual});
  for (const Case& spec : cases) {
    Json& object = json["cases"].emplace_back();
    visit_case(spec, [&](const char* name, const auto& value) {
      if (usual[name] != value) object[name] = value;
    });
  }
  return file_text(json);
}

}  // namespace weft::bench
