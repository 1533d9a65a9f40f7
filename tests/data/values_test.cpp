// A value means the same however it is written.
#include <set>

#include "weft/data/read/formats.h"
#include "weft/support/units.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

double instant_of(std::string_view cell) {
  return read_date(cell, true).instant(false, TimeZone(), ReadingRules::current);
}

std::string time_text(std::int64_t ticks, std::int64_t in_second, std::optional<int> offset = {}) {
  std::string text;
  append_date_text(text, ticks, in_second, offset);
  return text;
}

/// The row numbers, which are the targets, of the last quarter by `column`.
template <class Cell>
std::vector<long> held_out_by(const std::string& column, u64 rows, const Cell& cell) {
  const TempDir dir;
  const std::string text = make_csv(column + ",x,y", rows, [&](u64 row) {
    return fmt::format("{},{},{}", cell(row), row % 3, row);
  });
  LoadOptions options{{.target = "y", .task = Task::regression, .split_by = column}, 0.25};
  const TrainingData data =
      load_training_data({{dir.write("a.csv", text)}}, options, two_threads());
  CHECK(data.places_are_times);
  std::vector<long> held;
  for (const float y : data.validation.targets)
    held.push_back(std::lround(y * data.schema.target_scale() + data.schema.target_mean()));
  return held;
}

std::string label_rows(const Texts& cells) {
  return make_csv("x;y", cells.size(),
                  [&](u64 row) { return fmt::format("k{};{}", row, cells[row]); });
}

}  // namespace

TEST_CASE("a time keeps its instant and its fraction, in any spelling") {
  for (const char* cell :
       {"2024-01-31T18:30:15.25Z", "2024-01-31 19:30:15,250+01:00", "31 Jan 2024 10:30:15.25 -0800",
        "2024-01-31 13:30:15.25 EST", "2024-02-01 00:00:15.25 +05:30", "1706725815250",
        "2024-01-31 19:30:15.25 Europe/Oslo", "Wed Jan 31 2024 19:30:15.25 GMT+0100 (CET)"}) {
    CAPTURE(cell);
    CHECK(instant_of(cell) == 1706725815.25);
  }
  CHECK(date_part(instant_of("9999-12-31 23:59:59.9999999"), ValuePart::day) == 31);
  CHECK(time_text(-1, 1000, -8 * 3600) == "1969-12-31 15:59:59.999-08:00");
  CHECK(time_text(19753, 0) == "2024-01-31");
}

TEST_CASE("any time reads back as the instant that was written") {
  const Random random(7);
  for (u64 i = 0; i < 2000; ++i) {
    const auto ticks = static_cast<std::int64_t>(random.bits(i)) >> (14 + i % 30);
    const int offset = static_cast<int>(random.stream(1).bits(i) % 100000) - 50000;
    const std::string text = time_text(ticks * 250, 1000, offset);
    CAPTURE(text);
    REQUIRE(instant_of(text) == static_cast<double>(ticks) / 4);
  }
}

TEST_CASE("dates are on the clock of the zone that the training rows were written in") {
  const TimeZone oslo = TimeZone::named("Europe/Oslo").value();
  const auto rows_in = [](const std::optional<TimeZone>& zone, bool with_offset) {
    return make_csv("when,y", 400, [&](u64 row) {
      const std::int64_t instant = 1704067200 + 80000 * static_cast<std::int64_t>(row);
      const std::string text = time_text(instant, 1, zone->offset_at(instant));
      return fmt::format("{},{}", with_offset ? text : text.substr(0, 19), row % 2);
    });
  };
  const TrainingData zoned = load_text(rows_in(oslo, true));
  CHECK(bytes_of(zoned.train) == bytes_of(load_text(rows_in(oslo, false)).train));
  const Schema stored =
      Schema::from_stored(zoned.schema.to_json(), zoned.schema.vocabulary_bytes());
  for (const std::string& rows : {rows_in(TimeZone(-8 * 3600), true), rows_in(oslo, false)})
    CHECK(encode_text(rows, stored).ids == vector_of(zoned.train.ids));

  Schema::State released = load_text(rows_in(oslo, false)).schema.state();
  released.rules = ReadingRules::schema2;
  CHECK(encode_text("when\n2024-03-01 10:00:00.9-08:00\n", make_schema(released)).ids ==
        encode_text("when\n2024-03-01 10:00\n", make_schema(released)).ids);
}

TEST_CASE("the times of one minute are told apart") {
  const std::string rows = make_csv(
      "at,y", 50, [](u64 row) { return fmt::format("2024-01-31 10:00:{:02}.5,{}", row, row % 2); });
  const TrainingData data = load_text(rows);
  CHECK(std::set(data.train.numbers.begin(), data.train.numbers.end()).size() == 50);
  const Schema stored = Schema::from_stored(data.schema.to_json(), data.schema.vocabulary_bytes());
  CHECK(encode_text(rows, stored).numbers == vector_of(data.train.numbers));
  CHECK_CONTAINS(joined(encode_text("at\n2025-01-01\n", stored).summary.notes),
                 "2024-01-31 to 2024-01-31");
}

TEST_CASE("--split-by holds out the latest rows, however their time is written") {
  const std::vector<long> first_two = {0, 1};
  CHECK(held_out_by("at", 8, [](u64 row) {
          return fmt::format("2024-01-31 10:00:00.00{}", 9 - row);
        }) == first_two);
  CHECK(held_out_by("at", 8, [](u64 row) {
          return fmt::format("2024-01-31 10:0{0}+0{0}:30", row);
        }) == first_two);
  CHECK(held_out_by("t", 8, [](u64 row) { return fmt::format("1706725815.{}5", 9 - row); }) ==
        first_two);
  CHECK(held_out_by("q", 8, [](u64 row) {
          return fmt::format("202{}Q{}", 5 - row / 4, 4 - row % 4);
        }) == first_two);
  CHECK(held_out_by("week_id", 8, [](u64 row) { return 12 - row; }) == first_two);
  // Counts that jump from one day to the next make ids of the days.
  const std::vector<long> held = held_out_by(
      "d", 6000, [](u64 row) { return row / 100 * 3 + (row % 100 > 9) + (row % 100 > 89); });
  CHECK(held.front() + static_cast<long>(held.size()) == 6000);
}

TEST_CASE("labels are read from lists as people print them") {
  const TrainingData plain = load_text(label_rows({"a|b", "b", "", "c d|a"}));
  for (const Texts& cells :
       std::vector<Texts>{{"['a', 'b']", "['b']", "[]", "['c d', 'a']"},
                          {R"(["a","b"])", R"(["b", null])", "[]", R"(["c d","a"])"},
                          {"['a' 'b']", "[np.str_('b')]", "[]", "['c d' 'a']"},
                          {"{'a', 'b'}", "{'b'}", "set()", "{'c d', 'a'}"},
                          {"('a', 'b')", "('b',)", "()", "('c d', 'a')"},
                          {"{a,b}", "{b}", "{}", R"({"c d",a})"}}) {
    CAPTURE(cells[0]);
    CHECK(same_data(load_text(label_rows(cells)), plain));
  }
  CHECK(load_text(label_rows({"a|b", "(no labels listed)"})).schema.classes() ==
        Texts{"(no labels listed)", "a", "b"});
  CHECK(
      bytes_of(load_text(label_rows({"a, b", "b", "", "c d,a"}), {"y", Task::multilabel}).train) ==
      bytes_of(plain.train));
  Texts late(6000, "a");
  late.resize(7000, "a|b");
  CHECK(load_text(label_rows(late)).schema.task() == Task::multilabel);
  CHECK(load_text(label_rows({"[a]", "[b]", "[a]"})).schema.task() == Task::binary);
  CHECK(load_text(R"({"x": 1, "y": ["a|b", "c"]})").schema.classes() == Texts{"a|b", "c"});
}

TEST_CASE("an indicator vector has a label for each place") {
  for (const Texts& cells : std::vector<Texts>{{"[1, 0, 0]", "[1, 1, 0]"},
                                               {"[1. 0. 0.]", "[1. 1. 0.]"},
                                               {"true|false|false", "true|true|false"}}) {
    const TrainingData data = load_text(label_rows(cells));
    CHECK(data.schema.classes() == Texts{"0", "1", "2"});
    CHECK(vector_of(data.train.targets) == std::vector<float>{1, 0, 0, 1, 1, 0});
    CHECK(encode_text(label_rows({"[0, 0, 1]"}), data.schema, {true}).targets ==
          std::vector<float>{0, 0, 1});
  }
  Texts cells(5000, "[0, 1]");
  cells.emplace_back("[0, 1, 1]");
  CHECK_FAILS_WITH(load_text(label_rows(cells)), "line 5002: the target 'y' is '[0, 1, 1]'");
}

TEST_CASE("libsvm rows may have several labels, or none") {
  const TrainingData data = load_text("2,4 1:0.5\n2 1:2\n 1:3\n", {});
  CHECK(data.schema.classes() == Texts{"2", "4"});
  CHECK(vector_of(data.train.targets) == std::vector<float>{1, 1, 1, 0, 0, 0});
}

TEST_CASE("a null is unlabelled, and an empty list has no labels") {
  for (const std::string& rows :
       {label_rows({"['a']", "", "[]"}),
        joined({R"({"x": 1, "y": ["a"]})", R"({"x": 2, "y": null})", R"({"x": 3, "y": []})"})}) {
    const TrainingData data = load_text(rows);
    CHECK(vector_of(data.train.targets) == std::vector<float>{1, 0});
    CHECK(encode_text(rows, data.schema, {true}).targets == std::vector<float>{1, 0});
  }
}

TEST_CASE("where there are nulls, NA among ids is an id") {
  const std::string rows = make_csv("", 9000, [](u64 row) {
    return fmt::format(R"({{"x": {}, "y": "{}"}})", row % 9 == 0 ? "\"?\"" : "1.5",
                       row == 8999    ? "NA"
                       : row % 2 == 0 ? "EU"
                                      : "AS");
  });
  const TrainingData data = load_text(rows);
  CHECK(data.schema.classes() == Texts{"AS", "EU", "NA"});
  CHECK_CONTAINS(told(data), "x: numeric");
  CHECK(encode_text("x,y\n1,NA\n", data.schema, {true}).targets == std::vector<float>{2});
  CHECK(load_text(rows, {"y"}, {.missing = Texts{"NA"}}).schema.classes() == Texts{"AS", "EU"});
}

TEST_CASE("a JSON value that nobody reads stops no run") {
  const Schema schema = load_text("a,y\nKöln,1\nBonn,0\n").schema;
  const std::vector<u32> ids = encode_text("a\nKöln\n", schema).ids;
  CHECK(encode_text(R"({"note": "cut \ud83d", "a": "Köln"})", schema).ids == ids);
  CHECK(encode_text("{\"a\": \"Köln\", \"note\": \"\xff\"}", schema).ids == ids);
  CHECK_FAILS_WITH(encode_text("{\"a\": \"Köln\"}\n{\"a\": \"K\xff\"}", schema),
                   "line 2 is not valid");
  CHECK(load_text(joined({R"({"a": "\ud83d", "y": 1})", R"({"a": "b", "y": 0})"}))
            .schema.row_of(0, "\\ud83d"));
}

TEST_CASE("JSON keys that are ids are refused by a limit, unless they are ignored") {
  const std::string rows = make_csv("", 9000, [](u64 row) {
    return fmt::format(R"({{"a": {}, "y": {}, "cart": {{"sku{}": 1}}}})", row % 7, row % 2, row);
  });
  CHECK_FAILS_WITH(load_text(rows), "limit of 1000 cells for each value");
  const Schema schema = load_text(rows, {.target = "y", .ignore = {"cart"}}).schema;
  CHECK(schema.needed_columns() == Texts{"a"});
  CHECK(encode_text(rows, schema).summary.rows == 9000);
}

TEST_CASE("short rows after long ones make no larger chunks") {
  std::string wide = R"({"y": 1)";
  for (u64 key = 0; key < 900; ++key) wide += fmt::format(R"(, "k{}": 1)", key);
  const Input input(make_csv(wide + "}", 2000, [](u64) { return std::string(R"({"y": 0})"); }), {});
  Notes notes;
  const auto reader = input.rows({}, notes);
  u64 rows = 0;
  while (const auto chunk = reader->next()) {
    chunk->parse();
    CHECK(chunk->rows() <= rows_in_chunk(901));
    CHECK(chunk->lines.front() == rows + 1);
    rows += chunk->rows();
  }
  CHECK(rows == 2001);
}

TEST_CASE("an accent is the same with its letter or after it, but to a released model") {
  const std::string composed = "café,tags,y\né,é|f,oui\nf,f,déjà\né,é,oui\nf,f|é,déjà\n";
  const std::string apart = normalized(composed, UnicodeForm::decomposed);
  const std::string mixed = composed + apart.substr(apart.find('\n') + 1);
  for (const ColumnOptions& columns :
       {ColumnOptions{"y"}, ColumnOptions{.target = "y", .hash_buckets = {"50"}}}) {
    const TrainingData data = load_text(composed, columns);
    CHECK(bytes_of(load_text(apart, columns).train) == bytes_of(data.train));
    CHECK(load_text(mixed, columns).schema.classes() == data.schema.classes());
    CHECK(load_text(mixed, columns).schema.shape().ids.table_rows ==
          data.schema.shape().ids.table_rows);
    const Encoded encoded = encode_text(apart, data.schema, {true});
    CHECK(encoded.ids == vector_of(data.train.ids));
    CHECK(encoded.bag_ids == vector_of(data.train.bags[0].ids));
    CHECK(encoded.targets == vector_of(data.train.targets));
    CHECK(encode_text(composed, load_text(apart, columns).schema).ids == encoded.ids);

    Schema::State released = data.schema.state();
    released.rules = ReadingRules::schema2;
    CHECK(encode_text(apart, make_schema(released)).ids[0] != encoded.ids[0]);
  }
  CHECK(same_data(load_text("a,y\np q,1\np\u00a0q\u00a0,0\nr,0\n"),
                  load_text("a,y\np q,1\np q,0\nr,0\n")));
  CHECK(load_text(apart).schema.classes()[0] == "de\u0301ja\u0300");
}

TEST_CASE("any script's digits are numbers, and printed durations are seconds") {
  const TrainingData plain = load_text(
      "x;took;day;y\n12.5;3723.5;2024-01-31;1\n-3;-60;2024-02-01;0\n7;172800;2024-02-03;1\n");
  for (const char* rows : {"１２．５;0 days 01:02:03.500000;２０２４年１月３１日;1\n－３;-1 days "
                           "+23:59:00;2024-02-01;0\n"
                           "７;2 days;2024-02-03;1\n",
                           "١٢.٥;P0DT1H2M3.5S;2024-01-31;1\n-3;-1 day, 23:59:00;2024-02-01;0\n"
                           "७;2 days, 0:00:00;2024-02-03;1\n"}) {
    CAPTURE(rows);
    const std::string text = std::string("x;took;day;y\n") + rows;
    CHECK(same_data(load_text(text), plain));
    CHECK(encode_text(text, plain.schema).numbers == vector_of(plain.train.numbers));
  }
  for (const char* cell : {"10²", "3 days ago", "days", "P1D", "1 day, 2:03"})
    CHECK_FALSE(read_number(cell, ReadingRules::current).valid());
  for (const char* cell : {"７", "2 days"})
    CHECK_FALSE(read_number(cell, ReadingRules::schema2).valid());
  CHECK(encode_text("user_id\n１２\n", load_text("user_id,y\n12,1\n13,0\n").schema).ids[0] == 1);
}

TEST_CASE("rows of many labels are handed on a few megabytes at a time") {
  const std::string rows = make_csv("x,y", 5000, [](u64 row) {
    return fmt::format("k{},l{}|l{}", row % 7, row % 1000, row % 3);
  });
  const TrainingData data = load_text(rows);
  const Encoded encoded = encode_text(rows, data.schema, {true, {"x"}});
  CHECK(encoded.chunks >= 5);
  CHECK(encoded.targets == vector_of(data.train.targets));
  CHECK(encoded.kept.size() == 5000);
  CHECK(encoded.kept.back() == "k1");
}

TEST_CASE("a sound archive is never called damaged") {
  const std::string rows = "a,y\np,1\nq,0\n";
  std::string zip =
      archived({{"Donn..es/", ""}, {"Donn..es/a.csv", rows}, {"Donn..es/._a", "x"}}, "zip");
  zip = replaced(zip, "Donn..es", "Données");
  for (size_t at = 0; (at = zip.find("PK\x03\x04", at)) != std::string::npos; ++at)
    zip[at + 7] |= 8;  // The name is UTF-8.
  CHECK(same_data(load_text(zip), load_text(rows)));

  CHECK(same_data(load_text(gzipped(rows) + "\n"), load_text(rows)));

  const std::string long_window = std::string("\x28\xb5\x2f\xfd\x00\xa8\x61\x00\x00", 9) + rows;
  CHECK_FAILS_WITH(load_text(long_window), "is packed in a way that Weft cannot undo");
  CHECK_FAILS_WITH(load_text(zstd_packed(rows).substr(0, 16)), "damaged");
}

TEST_CASE("a small figure keeps its significant digits") {
  CHECK(as_figure(0.25, 4) == "0.2500");
  CHECK(as_figure(0, 4) == "0.0000");
  CHECK(as_figure(-3.21e-9, 4) == "-3.210e-09");
  CHECK(as_figure(0.0012345678, 6) == "0.00123457");
}

}  // namespace weft::test
