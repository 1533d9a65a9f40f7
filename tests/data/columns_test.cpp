#include <cmath>
#include <set>

#include "weft/tests/data/loading.h"

namespace weft::test {
namespace {

/// A column `a` of the given cells, beside a binary target.
template <class Cell>
std::string one_column(u64 rows, const Cell& cell, const std::string& name = "a") {
  return make_csv(name + ",y", rows,
                  [&](u64 row) { return fmt::format("{},{}", cell(row), row % 2); });
}

std::string with_labels(const Texts& labels, const std::string& name = "y") {
  return make_csv("a\t" + name, labels.size(),
                  [&](u64 row) { return fmt::format("x{}\t{}", row % 2, labels[row]); });
}

using Ids = std::vector<u32>;
using Floats = std::vector<float>;

}  // namespace

TEST_CASE("ids are text, ranked by count, after the out-of-vocabulary row") {
  const Texts ids = {"007", "7", "16777216", "16777217", "9007199254740992", "9007199254740993",
                     "7",   "NA"};
  const TrainingData data = load_text(one_column(ids.size(), [&](u64 row) { return ids[row]; }));
  CHECK(vector_of(data.train.ids) == Ids{3, 1, 4, 5, 6, 7, 1, 2});
  CHECK(data.schema.shape().ids.table_rows == std::vector<u64>{8});
  CHECK(data.schema.id_of(data.schema.table_of("A"), 3) == "007");
  CHECK(data.schema.row_of(0, "9007199254740993") == 7);
  CHECK_FALSE(data.schema.id_of(0, Schema::kReservedRow));
  CHECK_FALSE(data.schema.row_of(0, "8"));
  CHECK_FAILS_WITH(data.schema.table_of("b"), "it has them for: a");
}

TEST_CASE("whole numbers are ids by their name or their spread, and otherwise quantities") {
  const Random random(1);
  const auto skewed = [&](u64 row) {
    return static_cast<u64>(std::pow(1000, random.uniform(row)));
  };
  const auto bell = [&](u64 row) {
    return random.bits(2 * row) % 500 + random.bits(2 * row + 1) % 500;
  };
  CHECK_CONTAINS(told(load_text(one_column(20, bell, "MGR_ID"))), "MGR_ID: categorical");
  CHECK_CONTAINS(
      told(load_text(one_column(20, bell, "MGR_ID"), {.target = "y", .numeric = {"mgr_id"}})),
      "MGR_ID: numeric");
  CHECK_CONTAINS(told(load_text(one_column(20000, bell))), "a: numeric");
  CHECK_CONTAINS(told(load_text(one_column(20000, skewed))), "a: numeric");
  for (const std::string& text :
       {one_column(20000, [&](u64 row) { return skewed(row) * 389 % 1000; }),
        one_column(20000, [&](u64 row) { return random.bits(row) % 1000; })}) {
    const TrainingData both = load_text(text);
    const auto as_only = [&](const ColumnOptions& options) {
      return load_text(text, options).train;
    };
    CHECK(vector_of(both.train.ids) ==
          vector_of(as_only({.target = "y", .categorical = {"a"}}).ids));
    CHECK(vector_of(both.train.numbers) ==
          vector_of(as_only({.target = "y", .numeric = {"a"}}).numbers));
  }
}

TEST_CASE("large whole numbers are codes if odd ones recur, unless they look like dates") {
  const Random random(2);
  const auto pick = [&](u64 row) { return static_cast<u64>(std::pow(3000, random.uniform(row))); };
  const auto kind_of = [](const auto& cell, const std::string& name = "a") {
    return told(load_text(one_column(5000, cell, name)));
  };
  const auto code = [&](u64 row) { return mix64(pick(row)) % 300000; };
  CHECK_CONTAINS(kind_of(code), "and categorical");
  CHECK_CONTAINS(kind_of(code, "population"), "population: numeric");
  CHECK_CONTAINS(kind_of([](u64 row) { return 16777216 + row % 3; }), "categorical, 3 ids");
  CHECK_CONTAINS(kind_of([&](u64 row) { return 20000 + 500 * pick(row); }), "a: numeric");
  for (const u64 spread : {100, 1500, 4000, 90000000}) {
    const auto bell = [&](u64 row) {
      return 50000 + random.bits(2 * row) % spread + random.bits(2 * row + 1) % spread;
    };
    CHECK_CONTAINS(kind_of(bell), "a: numeric");
  }
  const auto time = [](u64 row) { return 978300760 + 7001 * row; };
  CHECK_CONTAINS(kind_of(time), "a: date, used as a time, month, day, weekday, hour");
  CHECK_CONTAINS(kind_of(time, "revenue"), "revenue: numeric");
  CHECK_CONTAINS(kind_of([&](u64 row) { return row < 4999 ? time(row) : 7; }), "a: numeric");
  CHECK_CONTAINS(kind_of([](u64 row) { return 20240101 + row % 28; }), "a: date");
  CHECK_CONTAINS(kind_of([](u64 row) { return 1000000007 + 1234 * (row % 40); }),
                 "and categorical");
  CHECK_CONTAINS(told(load_text("user;b;y\n1.011;0,5;1\n1.012;2;0\n")), "user: categorical");
}

TEST_CASE("a placeholder among numbers is a missing value, however common") {
  const auto text = [](const std::string& word) {
    return one_column(90, [&](u64 row) { return row % 3 == 0 ? fmt::format("{}.5", row) : word; });
  };
  const TrainingData dashes = load_text(text("-"));
  CHECK(same_data(dashes, load_text(text(""))));
  CHECK(same_data(dashes, load_text(text("None"))));
  CHECK_CONTAINS(told(dashes), "60 other cells such as '-'");
  CHECK(encode_text("a\nNone\n", dashes.schema).numbers == Floats{0});
  CHECK_CONTAINS(told(load_text(text("low"))),
                 "read as categorical, because it has words such as 'low'");
}

TEST_CASE("a stray word does not retype a column, but many words do, however late") {
  const auto text = [](u64 first_word, u64 words) {
    return one_column(9000, [=](u64 row) {
      return row >= first_word && row < first_word + words ? fmt::format("w{}", row)
                                                           : fmt::format("{}.5", row % 70);
    });
  };
  const std::string stray = told(load_text(text(8000, 1)));
  CHECK_CONTAINS(stray, "a: numeric");
  CHECK_CONTAINS(stray, "'w8000' at '");
  CHECK_CONTAINS(stray, "line 8002 counted as missing");
  CHECK(same_data(load_text(text(8000, 500)),
                  load_text(text(8000, 500), {.target = "y", .categorical = {"a"}})));
  CHECK_FAILS_WITH(load_text(text(0, 8000), {.target = "y", .numeric = {"a"}}),
                   "should hold numbers");
  CHECK_CONTAINS(told(load_text("a,y\n12 kg,1\n7.5 kg,0\n")), "numbers carry a unit");
}

TEST_CASE("money and percentages are numbers, and mixed currencies are pointed out") {
  const TrainingData dollars = load_text("a,b,y\n$5,50%,1\n\"$1,200.50\",0.25,0\n");
  CHECK(same_data(dollars, load_text("a,b,y\n5,0.5,1\n1200.5,0.25,0\n")));
  CHECK(dollars.notes.empty());
  CHECK_CONTAINS(told(load_text("a,y\n-$5,1\n7 €,0\n")), "'a' mixes currencies");
}

TEST_CASE("ids that look alike stay apart, and are pointed out") {
  for (const std::string twin : {"sÃo tomé", "São Tomé.", "SãoTomé", "Ｓão Tomé"}) {
    const std::string text = told(load_text("a,y\nSão Tomé,1\nLima,1\n" + twin + ",0\n"));
    CHECK_CONTAINS(text, "a: categorical, 3 ids");
    CHECK_CONTAINS(text, "kept apart: 'São Tomé' and '" + twin);
  }
  CHECK(load_text("a,y\nA+,1\nA-,0\n東京,1\n京都,0\nМир,1\nМор,0\n").notes.empty());
}

TEST_CASE("points that may group thousands are pointed out") {
  const std::string text = "a;y\n29;1\n2.143;0\n506;1\n";
  CHECK_CONTAINS(told(load_text(text)), "If the point groups thousands, give --decimal ,");
  CHECK_CONTAINS(told(load_text(text, {"y"}, {.decimal = ","})), "29 to 2143");
  CHECK(told(load_text(text, {"y"}, {.decimal = "."})).find("thousands") == std::string::npos);
  CHECK(told(load_text(text + "0.5;0\n")).find("thousands") == std::string::npos);
}

TEST_CASE("a comma that could be either mark is not guessed") {
  const std::string text = "a;y\n1,234;1\n5,678;0\n";
  CHECK_FAILS_WITH(load_text(text), "Give --decimal");
  CHECK_CONTAINS(told(load_text(text, {"y"}, {.decimal = ","})), "1.234 to 5.678");
  CHECK_CONTAINS(told(load_text(text, {"y"}, {.decimal = "."})), "1234 to 5678");
  CHECK_CONTAINS(told(load_text("a;b;y\n1.234;0,5;1\n5.678;2;0\n")), "1234 to 5678");
  const std::string late = make_csv(
      "a;y", 9000, [](u64 row) { return fmt::format("{};{}", row < 8999 ? "1" : "2,5", row % 2); });
  CHECK_CONTAINS(told(load_text(late)), "1 to 2.5");
}

TEST_CASE("useless columns are pointed out and left out, unless they are named") {
  const std::string text = make_csv("key,same,row,a,y", 100, [](u64 row) {
    return fmt::format("k{0},s,{0},{1},{1}", row, row % 2);
  });
  const TrainingData data = load_text(text);
  CHECK(data.schema.shape().ids.fields.empty());
  CHECK_CONTAINS(
      told(data),
      "warning: unique in each row, and so left out (see --categorical, --text and --ignore): key");
  CHECK_CONTAINS(told(data), "the same in each row, and so left out: same");
  CHECK_CONTAINS(told(data), "column 'row' is unique in each row");
  CHECK_CONTAINS(told(load_text(text + "k0,s,0,0,0\n")), "column 'key' is nearly unique");
  CHECK_CONTAINS(told(load_text(text, {.target = "y", .categorical = {"key"}})),
                 "key: categorical, 100 ids");
}

TEST_CASE("every tenth of the rows gets a part of [-1, 1], whatever the tails") {
  const TrainingData data =
      load_text(one_column(1000, [](u64 row) { return std::exp(row * 0.05); }));
  CHECK(data.schema.shape().ids.fields.empty());
  CHECK(std::is_sorted(data.train.numbers.begin(), data.train.numbers.end()));
  for (u64 row = 0; row < 900; row += 37)
    CHECK(data.train.numbers[row + 100] - data.train.numbers[row] > 0.07);
  CHECK(encode_text("a\n-5\n1e300\ninf\nNA\n", data.schema).numbers == Floats{-1, 1, 1, 0});
}

TEST_CASE("frequent and missing numbers get rows of their own") {
  const TrainingData data = load_text(one_column(1000, [](u64 row) {
    return row < 800 ? "0" : row < 920 ? "99.5" : row < 930 ? "" : fmt::format("{}.25", row);
  }));
  CHECK(data.schema.table_name(0) == "a");
  CHECK(data.schema.row_of(0, "99.5") == 4);
  const Encoded encoded = encode_text("a\n?\n950.25\n0\n99.5\n", data.schema);
  CHECK(encoded.ids == Ids{1, 2, 3, 4});
  CHECK(encoded.summary.unseen_ids.empty());
}

TEST_CASE("labels in any spelling put the positive class last") {
  for (const Texts& labels : {Texts{"1", "0"},
                              {"+1", "-1"},
                              {"yes", "no"},
                              {"TRUE", "false"},
                              {"1.0", "0.0"},
                              {">50K", "<=50K"},
                              {"10", "9"},
                              {"churned", "no"},
                              {"1,0", "0,0"}}) {
    const TrainingData data = load_text(with_labels(labels));
    CHECK(data.schema.task() == Task::binary);
    CHECK(data.schema.classes() == Texts{labels[1], labels[0]});
    CHECK(vector_of(data.train.targets) == Floats{1, 0});
  }
  CHECK(load_text(with_labels({"b", "A", "a"})).schema.classes() == Texts{"A", "a", "b"});
  CHECK(load_text(with_labels({"10", "2", "1"})).schema.classes() == Texts{"1", "2", "10"});
  CHECK(load_text(with_labels({"1.0", "1", "0"})).schema.classes() == Texts{"0", "1"});
  CHECK_FAILS_WITH(load_text(with_labels({"1", "1"})), "in every row");
  CHECK_FAILS_WITH(load_text(with_labels({"a", "b", "b", "a", "c"}), {"y", Task::binary}),
                   "the rarest is 'c' at");
}

TEST_CASE("a quantity is scaled without losing digits") {
  const TrainingData data =
      load_text(with_labels({"1000000000.5", "1000000001.5", "?", "1000000002.5"}));
  CHECK(data.schema.target_mean() == 1000000001.5);
  CHECK(data.train.targets[2] * data.schema.target_scale() == doctest::Approx(1));
  CHECK_CONTAINS(told(data), "skipped 1 row with no target");
  CHECK(load_text(with_labels({"1", "2", "6"}, "rating"), {"rating"}).schema.target_mean() == 3);
  CHECK_FAILS_WITH(load_text(with_labels({"1.5", "2", "oops", "4"})),
                   "line 4: the target is 'oops'");
  CHECK_FAILS_WITH(load_text(with_labels({"1", "2", "oops", "4"})),
                   "holds numbers, but also 'oops'");
  CHECK_FAILS_WITH(load_text(with_labels({"1.5", "inf"}), {"y", Task::regression}), "finite");
}

TEST_CASE("rare ids go to the out-of-vocabulary row, and hashed ones to a bucket") {
  const std::string text = "a,b,y\np,p,1\np,q,0\nq,r,1\n";
  const TrainingData rare = load_text(text, {.target = "y", .min_count = {"b=1", "2"}});
  CHECK(vector_of(rare.train.ids) == Ids{1, 1, 1, 2, 0, 3});

  const TrainingData hashed = load_text(one_column(500, [](u64 row) { return row; }),
                                        {.target = "y", .hash_buckets = {"a=7"}});
  CHECK(std::set(hashed.train.ids.begin(), hashed.train.ids.end()) ==
        std::set<u32>{1, 2, 3, 4, 5, 6, 7});
  CHECK(hashed.schema.row_of(0, "42") == hashed.train.ids[42]);
  CHECK(encode_text("a\n42\n", hashed.schema).ids == Ids{hashed.train.ids[42]});
}

TEST_CASE("multi-valued cells become bags, and columns can share a table") {
  const std::string text = "tags,main,y\nb|a,c,1\n,a,0\na| |b|a,b,1\n";

  const TrainingData shared = load_text(
      text, {.target = "y", .multi_valued = {"tags"}, .pooling = {"sum"}, .share = {"tags+main"}});
  const IdShape& shape = shared.schema.shape().ids;
  CHECK(shape.table_rows == std::vector<u64>{4});
  CHECK(shape.fields[0].pooling == Pooling::sum);
  CHECK(vector_of(shared.train.bags[0].offsets) == std::vector<u64>{0, 2, 2, 5});
  CHECK(vector_of(shared.train.bags[0].ids) == Ids{2, 1, 1, 2, 1});
  CHECK(vector_of(shared.train.ids) == Ids{3, 1, 2});

  CHECK_CONTAINS(told(load_text("v,y\n0.1|0.7,1\n-0.3|0.2|0.5,0\n")), "holds lists of numbers");

  const TrainingData found = load_text(text);
  CHECK(found.schema.shape().ids.fields[0].pooling == Pooling::mean);
  CHECK(
      bytes_of(found.train) ==
      bytes_of(
          load_text(replaced(text, "|", "/"), {.target = "y", .multi_valued = {"tags=/"}}).train));
}

TEST_CASE("a cross has a row for each combination, or is hashed into fewer") {
  const std::string text = make_csv("a,b,n,y", 600, [](u64 row) {
    return fmt::format("a{},b{},{}.5,{}", row % 3, row % 5, row, row % 2);
  });
  const TrainingData data =
      load_text(text, {.target = "y", .hash_buckets = {"a*n=4"}, .cross = {"a*B", "a*n"}});
  CHECK(data.schema.shape().ids.table_rows == std::vector<u64>{4, 6, 16, 5});
  const Ids exact = id_column(data.train, 2);
  CHECK(std::set(exact.begin(), exact.end()).size() == 15);
  CHECK(std::equal(exact.begin() + 15, exact.end(), exact.begin()));
  const Ids hashed = id_column(data.train, 3);
  CHECK(std::set(hashed.begin(), hashed.end()) == std::set<u32>{1, 2, 3, 4});
  CHECK(encode_text("a,b,n\na0,new,0.5\n", data.schema).ids == Ids{1, 0, 0, hashed[0]});
}

TEST_CASE("dates are split into parts, and an unclear order is not guessed") {
  const TrainingData iso = load_text("d,y\n2024-01-31,1\n2024-02-01,0\n2024-02-08,0\n",
                                     {.target = "y", .cross = {"d.month*d.weekday"}});
  CHECK_CONTAINS(told(iso),
                 "d: date, used as a time, month, day, weekday\nd.month*d.weekday: cross");
  CHECK(vector_of(iso.train.numbers) == Floats{-1, 0, 1});
  CHECK_CONTAINS(
      told(load_text("d,n,y\n2024-01-31,a,1\n2024-02-01,b,0\n", {.target = "y", .cross = {"d*n"}})),
      "(d is cut into 16 periods of time)");
  CHECK(iso.schema.id_of(iso.schema.table_of("d.weekday"), id_column(iso.train, 2)[0]) == "3");

  const TrainingData american = load_text("d,y\n1/31/2024,1\n2/1/2024,0\n2/8/2024,0\n",
                                          {.target = "y", .cross = {"d.month*d.weekday"}});
  CHECK(bytes_of(american.train) == bytes_of(iso.train));
  CHECK(encode_text("d\n2/1/2024\n", american.schema).numbers == Floats{0});
  CHECK_FAILS_WITH(encode_text("d\n2/1/2024\n", iso.schema), "ambiguous");

  const std::string unclear = "d,y\n01/02/2024,1\n02/01/2024,0\n";
  CHECK_FAILS_WITH(load_text(unclear), "--dates d=dmy or --dates d=mdy");
  CHECK(vector_of(load_text(unclear, {.target = "y", .dates = {"d=dmy"}}).train.numbers) ==
        Floats{1, -1});
  CHECK(vector_of(load_text(unclear, {.target = "y", .dates = {"d=mdy"}}).train.numbers) ==
        Floats{-1, 1});
}

TEST_CASE("a year of two digits is taken where it is plain, or the column is declared") {
  CHECK(same_data(load_text("d,y\n12/31/99,1\n2/1/24,0\n"),
                  load_text("d,y\n12/31/1999,1\n2/1/2024,0\n")));
  for (const char* unclear : {"d,y\n1/2/24,1\n2/1/24,0\n", "d,y\n24/01/31,1\n24/02/11,0\n"}) {
    CHECK_CONTAINS(told(load_text(unclear)), "give --dates d=dmy or --dates d=mdy");
    CHECK_CONTAINS(told(load_text(unclear, {.target = "y", .dates = {"d=dmy"}})), "d: date");
  }
  CHECK_CONTAINS(told(load_text("d,y\n1.2.10,1\n13.4.11,0\n")), "d: categorical");
}

TEST_CASE("weights are scaled to average 1") {
  const ColumnOptions weighted{.target = "y", .weight = "w"};
  const TrainingData data = load_text("a,w,y\np,10,1\nq,30,0\n", weighted);
  CHECK(vector_of(data.train.weights) == Floats{0.5, 1.5});
  CHECK(data.train.numbers.empty());
  CHECK_FAILS_WITH(load_text("a,w,y\np,-1,1\nq,3,0\n", weighted), "line 2: the weight is '-1'");
  CHECK_FAILS_WITH(load_text("a,w,y\np,1,1\nq,,0\n", weighted), "line 3: the weight is ''");
  CHECK_FAILS_WITH(load_text("a,w,y\np,0,1\nq,0,0\n", weighted), "zero in every row");
}

TEST_CASE("options that cannot be right name their flag") {
  const std::pair<ColumnOptions, std::string> cases[] = {
      {{}, "--target must name"},
      {{.target = "y", .categorical = {"z"}}, "no column 'z', which --categorical names"},
      {{.target = "y", .categorical = {"a"}, .numeric = {"a"}}, "another type"},
      {{.target = "y", .numeric = {"a"}, .ignore = {"a"}}, "so does --ignore"},
      {{.target = "y", .ignore = {"y"}}, "it is the target"},
      {{.target = "y", .pooling = {"max"}}, "--pooling must be sum, mean or sqrtn"},
      {{.target = "y", .min_count = {"a=0"}}, "--min-count needs a whole number"},
      {{.target = "y", .cross = {"a"}}, "--cross takes columns joined by *"},
      {{.target = "y", .cross = {"a*b"}}, "--cross cannot use 'b'"},
      {{.target = "y", .hash_buckets = {"a=5"}, .share = {"a+b"}}, "must be the same for both"}};
  for (const auto& entry : cases)
    CHECK_FAILS_WITH(load_text("a,b,y\np,q|r,1\nq,r,0\n", entry.first), entry.second);
}

}  // namespace weft::test
