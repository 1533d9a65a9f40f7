#include "weft/data/read/cell_values.h"

#include "weft/data/read/column_names.h"
#include "weft/data/read/text_encoding.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

std::string both(Readings readings, double unit = 1) {
  return replaced(fmt::format("{} {}", readings.usual / unit, readings.other / unit), "-nan",
                  "nan");
}

}  // namespace

TEST_CASE("numbers are read under both decimal marks") {
  const std::pair<const char*, const char*> cases[] = {{"12", "12 12"},
                                                       {"+1e3", "1000 1000"},
                                                       {"1.5", "1.5 nan"},
                                                       {"1,5", "nan 1.5"},
                                                       {"1.234", "1.234 1234"},
                                                       {"1,234", "1234 1.234"},
                                                       {"0,234", "nan 0.234"},
                                                       {"1,234.5", "1234.5 nan"},
                                                       {"1.234.567,5", "nan 1234567.5"},
                                                       {"1\u00a0234,5", "nan 1234.5"},
                                                       {"(2.25)", "-2.25 nan"},
                                                       {"7-", "-7 -7"},
                                                       {"\u22123", "-3 -3"},
                                                       {"-inf", "-inf -inf"},
                                                       {"$1,234.5", "1234.5 nan"},
                                                       {"-$5", "-5 -5"},
                                                       {"$-5", "-5 -5"},
                                                       {"($2.25)", "-2.25 nan"},
                                                       {"1,5\u00a0€", "nan 1.5"},
                                                       {"12.5 %", "0.125 nan"},
                                                       {"$", "nan nan"},
                                                       {"$$5", "nan nan"},
                                                       {"%5", "nan nan"},
                                                       {"1,23,4", "nan nan"},
                                                       {"12 kg", "nan nan"},
                                                       {"-", "nan nan"},
                                                       {"0x10", "nan nan"},
                                                       {"1e884741", "nan nan"},
                                                       {"1-2", "nan nan"},
                                                       {"--1", "nan nan"},
                                                       {".", "nan nan"}};
  for (const auto& [cell, expected] : cases) {
    const std::string text = cell;
    INFO(text);
    CHECK(both(read_number(text)) == expected);
  }
}

TEST_CASE("dates are read in both orders") {
  constexpr double kDay = 86400;
  for (const char* cell :
       {"2024-01-31", "2024/1/31", "31.01.2024", "31 Jan 2024", "January 31, 2024", "20240131",
        "45322", "31-Jan-24", "1706659200", "1706659200000", "2024-01-31T00:00:00.000Z"}) {
    CHECK(both(read_date(cell, true), kDay) == "19753 19753");
  }
  CHECK(both(read_date("31/01/2024 6:00 PM", false), kDay) == "19753.75 nan");
  CHECK(both(read_date("01/02/2024", false), kDay) == "19754 19724");
  for (const char* cell :
       {"2023-02-29", "1-31", "20240131", "2024-01-31 soon", "1.2.3", "01/02/24"}) {
    CHECK_FALSE(read_date(cell, false).valid());
  }
  const double moment = read_date("1969-12-28 23:59", false).usual;
  CHECK(date_part(moment, ValuePart::month) == 12);
  CHECK(date_part(moment, ValuePart::day) == 28);
  CHECK(date_part(moment, ValuePart::weekday) == 7);
  CHECK(date_part(moment, ValuePart::hour) == 23);
}

TEST_CASE("names tell ids from quantities") {
  for (const char* name :
       {"user_id", "MGR_ID", "movieId", "userid", "ID", "zip", "patient_nbr", "item"}) {
    CHECK(names_an_id(name));
  }
  for (const char* name : {"paid", "valid", "acid", "age", "num_user", "campaign", "width"}) {
    CHECK_FALSE(names_an_id(name));
  }
}

TEST_CASE("only lines that are not UTF-8 are taken as Latin-1") {
  CHECK(repair_utf8("é😀\n\xe9\x80\n") == "é😀\né€\n");
  for (const char* bad : {"a\xc0\x80", "a\xed\xa0\x80", "a\xf4\x90\x80\x80", "a\xe2\x82"}) {
    CHECK(valid_utf8_prefix(bad) == 1);
  }
}

}  // namespace weft::test
