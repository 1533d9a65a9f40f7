// JSON Lines. Each key is a column, `a.b` if it is nested, and an array is a list of ids.
#include <simdjson.h>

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
  kJsonList = 8
};

class JsonLines {
 public:
  using Member = FunctionRef<void(std::string_view column, std::string_view cell, JsonKind)>;

  /// Calls `member` for each value of an object, and then `end_row` with its line.
  void read(const RecordText& text, const std::string& file_name, Member member,
            FunctionRef<void(u64)> end_row) {
    u64 line = text.first_line();
    for (std::string_view rest = text.view(); !rest.empty(); ++line) {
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
      path_ += std::string_view(field.unescaped_key());
      ondemand::value value = field.value();
      if (value.raw_json_token().starts_with('{')) {
        path_ += '.';
        read_object(value.get_object(), member, depth + 1);
        continue;
      }
      cell_.clear();
      const JsonKind kind = append(value, depth);
      member(trimmed(path_), cell_, kind);
    }
  }

  /// Numbers keep their text, so that long ids stay exact and Python's NaN is taken.
  JsonKind append(ondemand::value value, int depth) {
    if (depth == kDeepest) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
    const std::string_view token = trimmed(value.raw_json_token());
    if (token.empty() || is_one_of(token.substr(0, 1), ", : ] }"))
      throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    if (token[0] == '[') {
      for (ondemand::value item : value.get_array()) {
        if (!cell_.empty()) cell_ += '|';
        append(item, depth + 1);
      }
      return kJsonList;
    }
    if (token[0] == '"' || token[0] == '{') {
      cell_ +=
          std::string_view(token[0] == '"' ? value.get_string() : simdjson::to_json_string(value));
      return kJsonText;
    }
    if (token == "null" || token == "NaN") return kJsonNull;
    cell_ += token;
    return token == "true" || token == "false" ? kJsonTruth : kJsonNumber;
  }

  ondemand::parser parser_;
  std::string path_;
  std::string cell_;
};

class JsonChunk : public WrittenChunk {
 public:
  JsonChunk(std::shared_ptr<const RowOrigin> from, RecordText text)
      : WrittenChunk(std::move(from)), text_(std::move(text)) {}

 private:
  void write_rows() override {
    std::vector<std::string> row(width());
    Dictionary keys;
    std::vector<std::optional<u32>> columns;  // For each key.
    JsonLines().read(
        text_, origin->name,
        [&](std::string_view key, std::string_view cell, JsonKind) {
          const u32 code = keys.add(key);
          if (code == columns.size()) columns.push_back(origin->columns.find(key));
          if (const auto column = columns[code]) row[*column] = cell;
        },
        [&](u64 line) {
          for (std::string& cell : row) {
            write_cell(cell);
            cell.clear();
          }
          lines.push_back(line);
        });
  }

  RecordText text_;
};

class JsonReader : public RowReader {
 public:
  JsonReader(RecordCutter cutter, size_t parts, PartOpener open, const Expectation& expected,
             Notes& notes)
      : cutter_(std::move(cutter)) {
    const RecordText head = cutter_.head();
    survey(head, cutter_.name());
    for (size_t part = 0; part < parts && expected.columns.empty(); ++part) {
      RecordCutter whole = open(part);
      while (const auto text = whole.next(kChunkBytes)) survey(*text, whole.name());
    }
    RowOrigin about{cutter_.name()};
    std::vector<std::string> names;
    for (u32 code = 0; code < keys_.size(); ++code) {
      if (keys_.text(code).empty()) continue;
      names.emplace_back(keys_.text(code));
      StatedColumn& stated = about.stated.emplace_back();
      stated.holds_numbers = (kinds_[code] & kJsonText) == 0;
      if (kinds_[code] == kJsonTruth) stated.type = CellType::number;
      if ((kinds_[code] & kJsonList) != 0) stated.type = CellType::list;
    }
    add_expected(names, expected, notes);
    if (names.empty()) fail(ErrorCode::bad_input, "{} has no keys", about.name);
    about.columns = names_from_header(std::move(names), about.name, expected);
    chunk_bytes_ = bytes_for_rows(head, rows_in_chunk(about.columns.all().size()));
    origin = std::make_shared<RowOrigin>(std::move(about));
  }

  bool is_waiting() override { return cutter_.is_waiting(); }

  std::unique_ptr<RowChunk> next() override {
    auto text = cutter_.next(chunk_bytes_);
    return text ? std::make_unique<JsonChunk>(origin, std::move(*text)) : nullptr;
  }

 private:
  void survey(const RecordText& text, const std::string& file_name) {
    const auto note_key = [&](std::string_view key, std::string_view, JsonKind kind) {
      const u32 code = keys_.add(key);
      if (code == kMaxColumns)
        fail(ErrorCode::bad_input, "{} has more than the limit of {} columns", file_name,
             kMaxColumns);
      kinds_.resize(keys_.size());
      kinds_[code] |= kind;
    };
    JsonLines().read(text, file_name, note_key, [](u64) {});
  }

  /// Writers leave out the keys that have no value, so the first rows need not have them all.
  void add_expected(std::vector<std::string>& names, const Expectation& expected,
                    Notes& notes) const {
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
    notes.push_back(fmt::format("{}the first rows of {} have no value for: {}", kWarning,
                                cutter_.name(), listed(absent)));
  }

  RecordCutter cutter_;
  Dictionary keys_;
  std::vector<u32> kinds_;
  u64 chunk_bytes_ = 0;
};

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
  return std::make_unique<JsonReader>(std::move(cutter), parts, open, expected, notes);
}

}  // namespace weft
