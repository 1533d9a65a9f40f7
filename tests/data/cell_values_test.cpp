#include "weft/data/read/cell_values.h"

#include "weft/data/read/column_names.h"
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

TEST_CASE("timestamps are read as common programs write them") {
  const double moment = read_date("2024-01-31 18:30:15", false).usual;
  CHECK(moment == 1706725815);
  for (const char* cell :
       {"2024-01-31 18:30:15 EST", "2024-01-31 18:30:15.123 +0000 UTC m=+0.01",
        "31.01.2024, 18:30:15", "31JAN2024:18:30:15", "[31/Jan/2024:18:30:15 -0700]",
        "Wed, 31 Jan 2024 18:30:15 GMT", "Wed Jan 31 18:30:15 2024",
        "Wed Jan 31 18:30:15 +0000 2024", "20240131T183015Z",
        "Wed Jan 31 2024 18:30:15 GMT+0100 (Central European Standard Time)",
        "Wednesday, January 31st, 2024 at 6:30:15\u202fPM",
        "2024-01-31T18:30:15+01:00[Europe/Oslo]", "2024-01-31 18:30:15 America/New_York",
        "2024:01:31 18:30:15", "2024-01-31-18.30.15.000000", "2024年1月31日 18:30:15",
        "31-JAN-24 06.30.15.000000 PM", "20240131183015"}) {
    INFO(std::string(cell));
    CHECK(read_date(cell, true).usual == moment);
  }
  CHECK(read_date("2024-02", false).usual == read_date("2024-02-01", false).usual);
  CHECK(read_date("Feb 2024", false).usual == read_date("2024-02-01", false).usual);
  CHECK(read_date("9:31", false).usual == 9 * 3600 + 31 * 60);
  CHECK(read_date("12:05:07 am", false).usual == 5 * 60 + 7);
  for (const char* cell :
       {"2:1", "25:30", "12:30-13:30", "10:30 sharp", "1234-05", "2024-13", "May"}) {
    INFO(std::string(cell));
    CHECK_FALSE(read_date(cell, false).valid());
  }
}

TEST_CASE("the spellings of one value have one plain form") {
  const std::pair<const char*, const char*> cases[] = {
      {"2.0", "2"},        {"2.00", "2"},
      {"2,0", "2"},        {"-7.0", "-7"},
      {"-0.0", "0"},       {"0.50", "0.5"},
      {"True", "1"},       {"FALSE", "0"},
      {"1e+05", "100000"}, {"9007199254740993.0", "9007199254740993"}};
  for (const auto& [cell, plain] : cases) CHECK(plain_spelling(cell).value_or("none") == plain);
  for (const char* cell :
       {"2", "007", "007.0", "2.000", "1,20", "1.2.0", "1e5", "a.0", "20", "yes"}) {
    CHECK_FALSE(plain_spelling(cell));
  }
  CHECK(whole_spelling("3.10") == "3.10");
  const MissingCells missing(Texts{"-999", "9.0"});
  CHECK((missing.contains("-999.0") && missing.contains("9") && !missing.contains("-9990")));
}

}  // namespace weft::test
