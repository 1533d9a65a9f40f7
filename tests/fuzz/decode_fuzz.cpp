#include "weft/data/read/records.h"
#include "weft/tests/fuzz/fuzz.h"

namespace weft::fuzz {

/// Numbers and dates. The short way to read a number must agree with the long one.
void read_cell(std::string_view cell) {
  if (cell.empty()) return;
  const RowOrigin origin{"input", "line", ColumnNames()};
  const double quick = Evidence().add_number(cell, {origin, 1}).usual;
  const double full = read_number(cell).usual;
  expect(quick == full || (std::isnan(quick) && std::isnan(full)));

  const Readings date = read_date(cell, true);
  for (const double seconds : {date.usual, date.other}) {
    if (std::isnan(seconds)) continue;
    expect(date_part(seconds, ValuePart::month) <= 12 && date_part(seconds, ValuePart::day) <= 31);
    expect(date_part(seconds, ValuePart::weekday) <= 7 && date_part(seconds, ValuePart::hour) < 24);
  }
}

/// A plain spelling has no plainer one, and is the same number.
void check_spelling(std::string_view cell) {
  const auto plain = plain_spelling(cell);
  if (!plain) return;
  expect(!plain_spelling(*plain));
  expect(is_letter(cell[0]) || read_number(*plain).usual == read_number(cell).under(false) ||
         cell.size() > 300);
}

/// Decompression and decoding must end, in whole records or in an error.
void read_stream(std::string_view bytes) {
  const char* const encodings[] = {"", "", "UTF-8", "GBK", "utf-16"};
  const char* const encoding = encodings[bytes.size() % std::size(encodings)];
  const bool is_given = bytes.size() % 2 == 0;
  auto stream = decompressed(memory_bytes(std::string(bytes), "input"));
  RecordCutter cutter(
      std::make_unique<DecodedStream>(memory_bytes(std::string(stream->peek(1 << 17)), "input"),
                                      is_given ? encoding : "", is_given ? "" : encoding));
  while (const auto text = cutter.next(256, ",")) expect(text->view().ends_with('\n'));
}

void decode(std::string_view bytes) {
  read_cell(bytes);
  check_spelling(bytes);
  read_stream(bytes);
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::decode)
