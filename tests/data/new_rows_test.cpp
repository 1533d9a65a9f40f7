#include "weft/support/text.h"
#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

Schema stored_again(const TrainingData& data) {
  return Schema::from_stored(data.schema.to_json(), data.schema.vocabulary_bytes());
}

/// With no flag, the whole file and each row under its `head` must encode as in training.
void check_read_again(const std::string& head, const Texts& rows, const ColumnOptions& columns,
                      const ReadOptions& read) {
  const std::string text = head + joined(rows) + "\n";
  INFO(text);
  const TrainingData data = load_text(text, columns, read);
  const Schema schema = stored_again(data);
  CHECK(encode_text(text, schema).numbers == vector_of(data.train.numbers));
  Encoded alone;
  for (const std::string& row : rows) {
    const Encoded one = encode_text(head + row + "\n", schema, {true});
    alone.ids.insert(alone.ids.end(), one.ids.begin(), one.ids.end());
    alone.numbers.insert(alone.numbers.end(), one.numbers.begin(), one.numbers.end());
    alone.targets.insert(alone.targets.end(), one.targets.begin(), one.targets.end());
  }
  CHECK(alone.ids == vector_of(data.train.ids));
  CHECK(alone.numbers == vector_of(data.train.numbers));
  CHECK(alone.targets == vector_of(data.train.targets));
}

}  // namespace

TEST_CASE("a training file, and any one row of it, is read again as it was") {
  check_read_again("a;b;y\n", {"4.500;2;1.200", "300;1,25;2,5", "1.250;3;7"}, {"y"}, {});
  check_read_again("a;y\n", {"4.500;1", "1,250;0"}, {"y"}, {.decimal = ","});
  check_read_again("a;y\n", {"4,500;1", "1,250.5;0"}, {"y"}, {});
  check_read_again("a;b;y\n", {"1,5;1.250;1", "2,500;0.5;0", "3;2;1"}, {"y"}, {});
  check_read_again("d,y\n", {"1/2/2024,1", "3/2/2024,0"}, {.target = "y", .dates = {"d=mdy"}}, {});
  check_read_again("d,e,y\n", {"1/2/2024,1/13/2024,1", "2/1/2024,3/4/2024,0"}, {"y"}, {});
  check_read_again("a,y\n", {"-999,1", "1,0", "2,1"}, {"y"}, {.missing = Texts{"-999"}});
  check_read_again("a,y\n", {"1.5,1", "2.5,0", "oops,1", "3.5,0"}, {"y"}, {});
  check_read_again("a~b~y\n", {"p,q~1~1", "r~2~0"}, {"y"}, {.separator = "~"});
  check_read_again("", {"a;1,5;x,y;yes", "b;2,5;z;no", "c;3,5;z;no"}, {"c4"}, {.separator = ";"});
  check_read_again("from,to,by\n1,2,3\n", {"a,4,yes", "b,5,no"}, {"c3"}, {.skip_lines = 2});
  check_read_again("a,y\n", {"\xc4\xd0,1", "\xc5\xae,0"}, {"y"}, {.encoding = "gbk"});
  check_read_again("a,y\n", {"Total,1", "b,0", "Total,0"}, {"y"}, {});
}

TEST_CASE("a model from a file with no header takes no other file's header for a row") {
  const std::string rows = "word,1\n1.5,0\n2.5,1\n3.5,0\n";
  const Schema schema = load_text(rows, {"c2"}, {.header = false}).schema;
  CHECK(encode_text(rows, schema).summary.rows == 4);
  CHECK_FAILS_WITH(encode_text("size,y\n1.5,0\n2.5,1\n", schema), "has no column 'c1'");
}

TEST_CASE("a new file that plainly has another convention is read by it") {
  const Schema german = load_text("a;b;y\n4.500;0,5;1\n2;2;0\n3.000;1;0\n").schema;
  const std::vector<float> row = encode_text("a;b\n4.500;0,5\n", german).numbers;
  CHECK(encode_text("a,b\n\"4,500\",0.5\n", german).numbers == row);
  CHECK(encode_text(R"({"a": 2.000, "b": 1})", german).numbers ==
        encode_text("a;b\n2;1\n", german).numbers);
  CHECK_FAILS_WITH(encode_text("a;b\n4,500;1\n", load_text("a,b,y\n0.5,1,1\n2,2,0\n").schema),
                   "--decimal");

  const Schema iso = load_text("d,y\n2024-03-04,1\n2024-04-03,0\n").schema;
  CHECK(encode_text("d\n3/4/2024\n", iso, {}, {.dates = {"d=mdy"}}).numbers ==
        std::vector<float>{-1});
  CHECK(encode_text("d\n3/4/2024\n", iso, {}, {.dates = {"d=dmy"}}).numbers ==
        std::vector<float>{1});
  CHECK_FAILS_WITH(encode_text("d\n3/4/2024\n", iso, {}, {.dates = {"e=dmy"}}),
                   "which --dates names");
}

TEST_CASE("one value is one id or label in any spelling, after an exact match") {
  const std::string whole = "shop_id,ok,y\n2,True,1\n2,False,0\n19,True,1\n007,True,0\n7,False,0\n";
  const TrainingData data = load_text(whole);
  CHECK(same_data(data, load_text(replaced(replaced(whole, "2,False,0", "2.0,False,0.0"), "19,True",
                                           "19,TRUE"))));
  CHECK(data.schema.row_of(0, "007") != data.schema.row_of(0, "7"));
  CHECK_FALSE(data.schema.row_of(0, "02"));
  for (const Texts& buckets : {Texts{}, Texts{"1000"}}) {
    const Schema schema = stored_again(
        load_text(replaced(whole, "19,", "19.0,"), {.target = "y", .hash_buckets = buckets}));
    const Encoded other = encode_text("shop_id,ok,y\n2.0,1,true\n19,0.0,0.0\n", schema, {true});
    CHECK(other.ids == encode_text("shop_id,ok\n2,True\n19.0,False\n", schema).ids);
    CHECK(other.summary.unseen_ids.empty());
    CHECK(other.targets == std::vector<float>{1, 0});
  }
  CHECK(encode_text("a\nTrue\nfalse\n", load_text("a,y\n0,1\n1,0\n").schema).numbers ==
        std::vector<float>{1, -1});
  CHECK(load_text("a,y\n3.1,3.1\n3.10,3.10\n", {.target = "y", .categorical = {"a"}})
            .schema.shape()
            .ids.table_rows[0] == 3);
}

TEST_CASE("each new row is answered, or its line is named") {
  const Schema schema = load_text("brand,n,y\nTotal,1,1\nAlfa,2,0\n").schema;
  const EncodeSummary gaps =
      encode_text("brand,n\nAlfa,1\n,\n,\nAlfa,2\n,\nTotal,3\n", schema).summary;
  CHECK(gaps.rows == 3);
  CHECK_CONTAINS(joined(gaps.notes), "line 3 to 4, line 6: skipped as empty");
  CHECK(gaps.notes.back().starts_with("warning: "));

  const Schema alone = load_text("brand,y\nAlfa,1\nBravo,0\n").schema;
  const EncodeSummary column = encode_text("brand\nAlfa\n\"\"\n\nBravo\nTotal\n", alone).summary;
  CHECK(column.rows == 3);
  CHECK_CONTAINS(joined(column.notes), "line 4: skipped as empty");
  CHECK_CONTAINS(joined(column.notes), "line 6: skipped as a row of totals");
}

TEST_CASE("a column's type rests on all its rows") {
  const auto late = [](const std::string& early, const auto& cell) {
    return told(load_text(make_csv("n,a,y", 30000, [&](u64 row) {
      return fmt::format("{},{},{}", row % 7, row < 4500 ? early : cell(row), row % 2);
    })));
  };
  const auto day = [](u64 row) { return fmt::format("2024-01-{:02}", 1 + row % 28); };
  CHECK_CONTAINS(late("", day), "a: date");
  CHECK_CONTAINS(late("-", day), "a: date");
  CHECK_CONTAINS(late("", [](u64 row) { return fmt::format("{}.5", row); }), "a: numeric");
  CHECK_CONTAINS(late("p", [](u64 row) { return fmt::format("p|q{}", row % 9); }),
                 "a: multi-valued");
  CHECK_CONTAINS(late("", [](u64 row) { return fmt::format("{:02}:{:02}", row % 24, row % 60); }),
                 "a: date, used as a time, hour");
  CHECK_CONTAINS(late("open", [](u64 row) { return fmt::format("{}.5", row % 9); }),
                 "a: numeric, 0.5 to 8.5, and categorical, 10 ids");
  const std::string codes = make_csv("a,y", 9000, [](u64 row) {
    return fmt::format("{}{}.5,{}", row % 20 == 0 ? "V" : "", row < 5000 ? row % 40 : row, row % 2);
  });
  CHECK(same_data(load_text(codes), load_text(codes, {.target = "y", .categorical = {"a"}})));
  CHECK_CONTAINS(told(load_text("h,f,y\na|b,a,1\nb,c,0\n", {.target = "y", .share = {"h+f"}})),
                 "h: multi-valued");
}

TEST_CASE("a few letters among numbers are codes, and the numbers stay numbers") {
  const TrainingData data = load_text(make_csv("a,y", 900, [](u64 row) {
    return fmt::format("{},{}",
                       row % 100 > 1    ? std::to_string(row % 2 * 10)
                       : row % 100 == 0 ? "p"
                                        : "q",
                       row % 2);
  }));
  const Encoded encoded = encode_text("a\n0\n10\np\nq\n5\n", stored_again(data));
  CHECK(encoded.ids == std::vector<u32>{1, 2, 3, 4, 0});
  CHECK(encoded.numbers == std::vector<float>{-1, 1, 0, 0, 0});
}

TEST_CASE("a row of weight 0 affects nothing, and other weights count in the target's scale") {
  const ColumnOptions weighted{.target = "y", .weight = "w"};
  const std::string rows = "a,n,w,y\np,1,1,1.5\nq,2,3,5.5\nq,3,4,4.5\n";
  const TrainingData data = load_text(rows, weighted);
  CHECK(data.schema.target_mean() == 4.5);
  CHECK(same_data(data, load_text(rows + "new,1e9,0,-9999999\np,word,0.0,unknown\n", weighted)));
  CHECK(encode_text(rows + "p,1,0,unknown\n", data.schema, {true}).summary.rows == 3);
  CHECK(load_text("a,w,rating\np,1,1\nq,1,2\np,2,5\n", {.target = "rating", .weight = "w"})
            .schema.target_mean() == 3.25);
}

TEST_CASE("a class that only the validation rows have is skipped, with a warning") {
  const TempDir dir;
  const Source held_out{{dir.write("held", "a,y\np,pop\nq,polka\nq,jazz\n")}};
  const TrainingData data = load_training_data({{dir.write("train", "a,y\np,pop\nq,jazz\n")}},
                                               {{"y"}, 0, held_out}, two_threads());
  CHECK(vector_of(data.validation.targets) == std::vector<float>{1, 0});
  CHECK_CONTAINS(
      told(data),
      "warning: skipped 1 row with a label that the training rows lack, such as 'polka'");
  const Encoded scored = encode_text(read_file(held_out.paths[0]), data.schema, {true, {"y"}});
  CHECK(scored.kept == Texts{"pop", "jazz"});
  CHECK(scored.summary.rows_with_unknown_label == 1);
}

}  // namespace weft::test
