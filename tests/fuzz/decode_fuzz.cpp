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

/// Decompression and decoding must end in valid UTF-8, or in an error.
void read_stream(std::string_view bytes) {
  auto stream = decompressed(memory_bytes(std::string(bytes), "input"));
  RecordCutter cutter(memory_bytes(std::string(stream->peek(1 << 16)), "input"), Encoding::detect);
  while (auto text = cutter.next(256, ",")) {
    text->decode(cutter.encoding(), "input");
    expect(valid_utf8_prefix(text->view()) == text->view().size());
  }
}

void decode(std::string_view bytes) {
  read_cell(bytes);
  read_stream(bytes);
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::decode)
