#include <algorithm>

#include "weft/data/read/cell_values.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// `1 0.5 tag|space a:2 b`: a label or none, a bar, and features with names.
bool is_vowpal_row(std::string_view line) {
  const size_t bar = line.find('|');
  if (bar == std::string_view::npos || line.find_first_of(",;\t\"") < bar) return false;
  const std::vector<std::string> before = split_text(line.substr(0, bar), " ");
  if (bar > 0 && (before.size() < 2 || !read_number(before[0]).valid())) return false;
  const std::vector<std::string> words = split_text(line.substr(bar + 1), " ");
  if (!words[0].empty()) return words.size() > 1 && bar > 0;
  return words.back() != "|" && std::ranges::any_of(words, [](const std::string& word) {
           return word.size() > 2 && is_letter(word[0]) && word.find(':') != std::string::npos;
         });
}

}  // namespace

void refuse_foreign_bytes(ByteStream& stream) {
  using namespace std::string_view_literals;
  static constexpr std::pair<std::string_view, const char*> kFormats[] = {
      {"\xd0\xcf\x11\xe0", "an Excel workbook"},
      {"SQLite format 3\0"sv, "an SQLite database"},
      {"\x89HDF", "an HDF5 file"},
      {"\x80\x04\x95", "a Python pickle"},
      {"\x80\x05\x95", "a Python pickle"},
      {"\x93NUMPY", "a NumPy array"},
      {"ARROW1\0\0"sv, "an Arrow or Feather file"},
      {"7z\xbc\xaf", "a 7-Zip archive"},
      {"Obj\x01\x04", "an Avro file"},
      {"X\n\0\0\0"sv, "R's RDS"},
      {"RDX3\nX", "R's RData"}};
  for (const auto& [magic, what] : kFormats) {
    if (stream.peek(1) != magic.substr(0, 1) || stream.peek(magic.size()) != magic) continue;
    fail(ErrorCode::bad_input, "{} is {}; save its rows as CSV or Parquet", stream.name(), what);
  }
}

void refuse_foreign_text(const RecordText& head, const std::string& name,
                         const ReadOptions& options, const Expectation& expected) {
  const std::string_view start = head.view().substr(0, 1024);
  if (std::cmp_greater(std::ranges::count(start, '\0'), 2 + start.size() / 16)) {
    fail(ErrorCode::bad_input, "{} is not text: it is full of zero bytes", name);
  }
  if (!options.format.empty() || !options.separator.empty() || options.skip_lines) return;
  if (start.starts_with("[{") || start.starts_with("[\n") || start.starts_with("{\n")) {
    fail(ErrorCode::bad_input,
         "{} is JSON, but not with one object on each line; save it as JSON Lines or CSV", name);
  }
  std::vector<std::string> lines = split_text(head.view(), "\n");
  const auto line_of = [&](std::string_view keyword) -> size_t {
    return std::ranges::find_if(lines,
                                [&](const std::string& line) {
                                  return lowered(line.substr(0, keyword.size())) == keyword;
                                }) -
           lines.begin();
  };
  // Someone who names the columns c1, c2 and so on is reading its rows as they are.
  if (line_of("@relation") < line_of("@attribute") && line_of("@attribute") < lines.size() &&
      std::ranges::none_of(expected.targets, is_positional_name)) {
    const size_t data = line_of("@data");
    fail(ErrorCode::bad_input, "{} is an ARFF file; save it as CSV{}", name,
         data < lines.size()
             ? fmt::format(", or give --skip-lines {} to read its rows as c1, c2 and so on",
                           data + 1)
             : "");
  }
  std::erase(lines, "");
  lines.resize(std::min<size_t>(lines.size(), 100));
  if (!lines.empty() && is_vowpal_row(lines[0]) &&
      std::cmp_greater(2 * std::ranges::count_if(lines, is_vowpal_row), lines.size())) {
    fail(ErrorCode::bad_input,
         "{} is in Vowpal Wabbit's format; save it as CSV, libsvm or libffm. If it is a table, "
         "give --separator",
         name);
  }
}

}  // namespace weft
