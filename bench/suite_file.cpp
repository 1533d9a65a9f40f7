#include "weft/bench/suite_file.h"

#include "weft/bench/results/json_fields.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

constexpr u64 kSuiteVersion = 1;

}  // namespace

Suite read_suite(const std::string& path) {
  const Json json = parse_json_file(path);
  const JsonReader reader{json, path};
  check_version(reader, kSuiteVersion);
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
        values.push_back(value.is_string() ? value.get<std::string>() : json_text(value));
      grid.emplace_back(field.key(), std::move(values));
    }
  }
  reader.expect(!suite.grids.empty(), "cases", "a list of at least one case");
  return suite;
}

}  // namespace weft::bench
