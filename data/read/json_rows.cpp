// JSON Lines. Each key is a column, `a.b` if it is nested, and an array is a list.
#include <simdjson.h>
#include <unicode/utf8.h>

#include "weft/data/limits.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

namespace ondemand = simdjson::ondemand;
static_assert(RecordText::kPadding >= simdjson::SIMDJSON_PADDING);

/// The kinds of value that a column has had, as bits.
enum JsonKind : u32 {
  kJsonNull = 0,
  kJsonNumber = 1,
  kJsonTruth = 2,
  kJsonText = 4,
  kJsonList = 8,
  kJsonFloats = 16  ///< A list of numbers, of which some have a point or an exponent.
};

/// Stands for a byte that is not UTF-8 while a line is parsed, which simdjson would refuse whole.
constexpr std::string_view kBadJsonByte = "\uffff";

std::string with_bad_bytes_marked(std::string_view text) {
  std::string marked;
  for (std::int32_t at = 0, size = text.size(); at < size;) {
    const std::int32_t start = at;
    UChar32 character = 0;
    U8_NEXT(text.data(), at, size, character);
    marked += character < 0 ? kBadJsonByte : text.substr(start, at - start);
  }
  return marked;
}

/// Values that are not used are passed over, whatever they hold.
class JsonLines {
 public:
  using Member = FunctionRef<void(u32 key, std::string_view cell, JsonKind)>;

  explicit JsonLines(const Expectation& expected) : expected_(expected) {}

  const Dictionary& keys() const { return keys_; }

  /// Calls `member` for each value of an object, and then `end_row` with its line.
  void read(const RecordText& text, const std::string& file_name, Member member,
            FunctionRef<void(u64)> end_row) {
    has_bad_bytes_ = !is_utf8(text.view());
    const RecordText marked(has_bad_bytes_ ? with_bad_bytes_marked(text.view()) : "", 0);
    u64 line = text.first_line();
    for (std::string_view rest = (has_bad_bytes_ ? marked : text).view(); !rest.empty(); ++line) {
      const std::string_view row = trimmed(rest.substr(0, rest.find('\n')));
      rest.remove_prefix(rest.find('\n') + 1);
      if (row.empty()) continue;
      try {
        ondemand::document document = parser_.iterate(row, row.size() + RecordText::kPadding);
        path_.clear();
        read_object(document.get_object(), member, 0);
        if (document.current_location().error() == simdjson::SUCCESS)
          throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
      } catch (const simdjson::simdjson_error& error) {
        fail(ErrorCode::bad_input, "{} line {} is not one JSON object: {}", file_name, line,
             error.what());
      }
      end_row(line);
    }
  }

 private:
  static constexpr int kDeepest = 32;

  void read_object(ondemand::object object, Member member, int depth) {
    if (depth == kDeepest) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
    const size_t prefix = path_.size();
    for (ondemand::field field : object) {
      path_.resize(prefix);
      std::string_view name;
      path_ += field.unescaped_key().get(name) == simdjson::SUCCESS ? name : kBadJsonByte;
      ondemand::value value = field.value();
      if (value.raw_json_token().starts_with('{') &&
          (expected_.ignored.all().empty() || !expected_.ignored.find(path_))) {
        path_ += '.';
        read_object(value.get_object(), member, depth + 1);
        continue;
      }
      const u32 key = keys_.add(trimmed(path_));
      if (key == is_used_.size()) is_used_.push_back(expected_.uses(path_));
      cell_.clear();
      const JsonKind kind = is_used_[key] ? append(cell_, value, depth) : kJsonNull;
      for (size_t at = 0; has_bad_bytes_ && (at = cell_.find(kBadJsonByte, at)) != cell_.npos;)
        cell_[at] = '\xff';
      member(key, cell_, kind);
    }
  }

  /// Numbers keep their text, so that long ids stay exact and Python's NaN is taken.
  JsonKind append(std::string& cell, ondemand::value value, int depth) const {
    if (depth == kDeepest) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
    const std::string_view token = trimmed(value.raw_json_token());
    if (token.empty() || is_one_of(token.substr(0, 1), ", : ] }"))
      throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    if (token[0] == '[') {
      std::vector<std::string> items;
      u32 kinds = kJsonNull;
      for (ondemand::value item : value.get_array())
        kinds |= append(items.emplace_back(), item, depth + 1);
      const size_t start = cell.size();
      append_list_text(cell, items, expected_.rules);
      return kinds == kJsonNumber && cell.find_first_of(".eE", start) != cell.npos ? kJsonFloats
                                                                                   : kJsonList;
    }
    if (token[0] == '{') {
      cell += std::string_view(simdjson::to_json_string(value));
      return kJsonText;
    }
    if (std::string_view text; token[0] == '"') {
      // A text that was cut within an emoji has half of its escape, and stays as it is written.
      const bool is_whole = value.get_string().get(text) == simdjson::SUCCESS;
      cell += is_whole ? text : token.substr(1, token.size() - 2);
      return kJsonText;
    }
    if (token == "null" || token == "NaN") return kJsonNull;
    cell += token;
    return token == "true" || token == "false" ? kJsonTruth : kJsonNumber;
  }

  const Expectation& expected_;
  ondemand::parser parser_;
  Dictionary keys_;
  std::vector<bool> is_used_;  ///< For each key.
  bool has_bad_bytes_ = false;
  std::string path_;
  std::string cell_;
};

void write_json_rows(const Expectation& expected, const RecordText& text, WrittenChunk& chunk) {
  const RowOrigin& origin = *chunk.origin;
  std::vector<std::string> row(chunk.width());
  std::vector<bool> has_value(row.size());
  std::vector<std::optional<u32>> columns;  // For each key.
  JsonLines json(expected);
  const auto take_value = [&](u32 key, std::string_view cell, JsonKind kind) {
    if (key == columns.size()) columns.push_back(origin.columns.find(json.keys().text(key)));
    const std::optional<u32> column = columns[key];
    if (!column) return;
    row[*column] = cell;
    has_value[*column] = kind != kJsonNull;
  };
  json.read(text, origin.name, take_value, [&](u64 line) {
    for (size_t i = 0; i < row.size(); ++i)
      has_value[i] ? chunk.write_cell(row[i]) : chunk.write_null();
    has_value.assign(row.size(), false);
    chunk.lines.push_back(line);
  });
}

/// Finds the keys of all rows, and the kinds of value that each has.
class JsonSurvey {
 public:
  explicit JsonSurvey(const Expectation& expected) : expected_(expected), json_(expected) {}

  void add(const RecordText& text, const std::string& file_name) {
    const auto note_value = [&](u32 key, std::string_view, JsonKind kind) {
      kinds_.resize(json_.keys().size());
      kinds_[key] |= kind;
      ++values_;
    };
    json_.read(text, file_name, note_value, [&](u64) { ++rows_; });
    // Objects whose keys are ids would make as many columns as there are rows.
    const u64 keys = json_.keys().size();
    if (!expected_.needed.all().empty() ||
        (keys <= kMaxColumns && rows_ * keys <= std::max(kFreeJsonCells, kMostExpansion * values_)))
      return;
    fail(ErrorCode::bad_input,
         "{} has {} keys in its first {}, such as {}: more than the limit of {}. If they are ids, "
         "write them as an array, or give their object to --ignore",
         file_name, keys, counted(rows_, "row"), shown(json_.keys().text(keys - 1)),
         keys > kMaxColumns ? counted(kMaxColumns, "column")
                            : counted(kMostExpansion, "cell") + " for each value");
  }

  /// The keys that pass, in the order in which they came.
  std::vector<std::pair<std::string, u32>> columns(
      FunctionRef<bool(std::string_view)> passes) const {
    const Dictionary& keys = json_.keys();
    std::vector<std::pair<u32, u32>> places;
    std::vector<bool> is_object(keys.size());
    for (u32 key = 0; key < keys.size(); ++key) {
      // An object that is null in some rows is no column, but its members take its place.
      u32 place = key;
      std::string_view name = keys.text(key);
      while (expected_.rules >= ReadingRules::schema4 && name.rfind('.') != name.npos) {
        const u32 outer = keys.find(name = name.substr(0, name.rfind('.')));
        if (outer == Dictionary::kAbsent || kinds_[outer] != kJsonNull) continue;
        is_object[outer] = !expected_.ignored.find(name);
        if (is_object[outer]) place = std::min(place, outer);
      }
      places.emplace_back(place, key);
    }
    std::ranges::sort(places);
    std::vector<std::pair<std::string, u32>> found;
    for (const auto& [place, key] : places) {
      if (!is_object[key] && !keys.text(key).empty() && passes(keys.text(key)))
        found.emplace_back(keys.text(key), kinds_[key]);
    }
    return found;
  }

 private:
  const Expectation& expected_;
  JsonLines json_;
  std::vector<u32> kinds_;
  u64 rows_ = 0;
  u64 values_ = 0;
};

/// Writers leave out the keys that have no value, so the first rows need not have them all.
void add_expected_keys(std::vector<std::string>& names, const Expectation& expected,
                       const std::string& file_name, Notes& notes) {
  const ColumnNames found(names);
  const auto is_found = [&](const std::string& name) { return found.find(name).has_value(); };
  if (!names.empty() && std::ranges::none_of(expected.columns, is_found)) return;
  std::vector<std::string> absent;
  for (const std::string& name : expected.columns) {
    if (is_found(name) || name == expected.weight) continue;
    names.push_back(name);
    if (expected.needed.find(name) && std::ranges::count(expected.targets, name) == 0)
      absent.push_back(name);
  }
  if (absent.empty()) return;
  notes.push_back(fmt::format("{}the first rows of {} have no value for: {}", kWarning, file_name,
                              listed(absent)));
}

}  // namespace

bool looks_like_json_lines(const RecordText& head) {
  const std::string_view text = head.view();
  // Below a comment they are still JSON, and must be refused as that, not split at their commas.
  const bool has_comment = !text.empty() && is_one_of(text.substr(0, 1), "# / `");
  const size_t start = text.find_first_not_of(" \t\n", has_comment ? text.find('\n') : 0);
  if (start == std::string_view::npos || text[start] != '{') return false;
  const char next = text[text.find_first_not_of(" \t", start + 1)];
  return next == '"' || next == '}';
}

std::unique_ptr<RowReader> read_json_lines(RecordCutter cutter, size_t parts, PartOpener open,
                                           const Expectation& expected, Notes& notes) {
  JsonSurvey survey(expected);
  if (!expected.columns.empty()) survey.add(cutter.head(), cutter.name());
  for (size_t part = 0; part < parts && expected.columns.empty(); ++part) {
    RecordCutter whole = open(part);
    while (const auto text = whole.next(kChunkBytes)) survey.add(*text, whole.name());
  }
  const ColumnNames known(expected.columns);
  auto columns = survey.columns([&](std::string_view key) {
    return expected.needed.all().empty() || expected.uses(key) || known.find(key);
  });
  // Then they serve to be listed in the error.
  if (columns.empty()) columns = survey.columns([](std::string_view) { return true; });

  RowOrigin about{.name = cutter.name(), .has_nulls = expected.rules >= ReadingRules::schema4};
  std::vector<std::string> names;
  for (const auto& [name, kinds] : columns) {
    names.push_back(name);
    StatedColumn& stated = about.stated.emplace_back();
    stated.holds_numbers = (kinds & kJsonText) == 0;
    if (kinds == kJsonTruth) stated.type = CellType::number;
    if ((kinds & (kJsonList | kJsonFloats)) != 0) stated.type = CellType::list;
    stated.holds_floats = (kinds & kJsonFloats) != 0;
  }
  add_expected_keys(names, expected, about.name, notes);
  if (names.empty()) fail(ErrorCode::bad_input, "{} has no keys", about.name);
  about.name_columns(std::move(names), expected);
  return read_lines(std::move(cutter), std::move(about),
                    std::bind_front(write_json_rows, expected));
}

}  // namespace weft
