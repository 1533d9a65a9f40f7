#include "weft/bench/results/json_fields.h"

#include "weft/support/text.h"
#include "weft/support/whole_file.h"

namespace weft::bench {

void write_interval(Json& object, const std::string& name, const Interval& interval) {
  object[name] = interval.value;
  if (!interval.bounded()) return;
  object[name + "_low"] = interval.low;
  object[name + "_high"] = interval.high;
}

Json parse_json_file(const std::string& path) {
  const std::string text = read_whole_file(path, u64{256} << 20, "a file of this kind");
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

void check_version(const JsonReader& reader, u64 newest) {
  u64 version = newest;
  reader("version", version);
  reader.expect(version > 0, "version", "1 or more");
  if (version <= newest) return;
  fail(
      ErrorCode::bad_input,
      "{}: has format version {}, from a newer Weft; this one reads up to version {}. Upgrade Weft",
      reader.place, version, newest);
}

}  // namespace weft::bench
