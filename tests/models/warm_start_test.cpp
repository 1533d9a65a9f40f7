// --from.
#include "weft/data/schema_state.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// Yesterday's model of shop_rows, and its warm starts.
struct Days {
  explicit Days(const std::string& json) : path(shop.save("day0", json)) {}

  Model warm_start(const std::string& rows, const std::string& json = "{}") {
    TrainOptions options;
    options.merge_json(R"({"backend": "cpu", "threads": 1})");
    options.merge_json(json);
    options.from = path;
    options.out = path + "+";
    Model model = train({.paths = {shop.folder.write("today.csv", kHeader + rows)}}, options);
    path = options.out;
    return model;
  }
  std::vector<double> predict(const std::string& rows) const {
    return Model::load(path).predict({.paths = {shop.folder.write("new.csv", kHeader + rows)}});
  }

  static constexpr const char* kHeader = "user,item,tags,price,bought\n";
  Shop shop;
  std::string path;
};

std::string repeated_row(const std::string& row, u64 times) {
  std::string rows;
  for (u64 i = 0; i < times; ++i) rows += row;
  return rows;
}

constexpr const char* kStandStill = R"({"lr": 1e-20, "table-lr": 1e-20, "average": 0})";

TEST_CASE("growing and forgetting move no weight that stays") {
  for (const char* json :
       {R"({"cross": "user*item,price*item", "statistics": "user*item", "ensemble": 2})",
        R"({"cross": "user*item", "hash-buckets": "user*item=50", "model": "deepfm"})",
        R"({"share": "user+item", "cross": "user*item", "table-precision": "fp16"})"}) {
    CAPTURE(json);
    Days days(json);
    const std::string kept = "u7,i2,t1,3,no\nu30,i5,t2,4,no\n";
    const std::vector<double> before = days.predict(kept);
    // Other pairs of the same ids, so that the statistics of those above stay as they are.
    const std::string today = "u7,i5,t1,3,no\nu30,i2,t2,4,yes\nnew,fresh,t9,1,yes\n";
    const Model grown = days.warm_start(today, kStandStill);
    CHECK(grown.schema().row_of(grown.schema().table_of("user"), "new"));
    CHECK(grown.schema().row_of(grown.schema().table_of("user"), "u1"));
    CHECK(largest_difference(days.predict(kept), before) < 1e-6);
    if (!grown.schema().state().encodings.empty()) continue;

    const Model smaller = days.warm_start(today, R"({"forget-after": 2, "lr": 1e-20})");
    CHECK(!smaller.schema().row_of(smaller.schema().table_of("user"), "u1"));
    CHECK(largest_difference(days.predict(kept), before) < 1e-6);
  }
}

TEST_CASE("new ids and their crosses are learnt, and old ones are not forgotten") {
  Days days(R"({"cross": "user*item", "statistics": "user"})");
  const double before = Model::load(days.path).evaluate(days.shop.source).metrics.auc.value();
  const Model model = days.warm_start(repeated_row("keen,i1,t1,5,yes\nshy,i1,t1,5,no\n", 100));
  const std::vector<double> chances = days.predict("keen,i1,t1,5,no\nshy,i1,t1,5,no\n");
  CHECK(chances[1] > 0.8);
  CHECK(chances[3] < 0.2);
  CHECK(model.evaluate(days.shop.source).metrics.auc > before - 0.03);
  CHECK(model.description().train_rows == 540 + 200);
}

TEST_CASE("new inputs and a new class move no prediction, in any model") {
  std::string today;
  for (int row = 0; row < 60; ++row)
    today += fmt::format("u1,i1,t1,{},{}\n", row % 2 == 0 ? 20 + row : -row,
                         row % 3 == 0 ? "maybe" : "no");
  for (const std::string& name : architecture_names()) {
    CAPTURE(name);
    Days days(fmt::format(
        R"({{"model": "{}", "cross": "price*item", "statistics": "user", "epochs": 1}})", name));
    const std::string kept = "u7,i2,t1,3,no\nu30,i5,t2,9,no\n";
    const std::vector<double> before = days.predict(kept);
    const Model grown = days.warm_start(today, R"({"lr": 1e-20, "table-lr": 1e-20, "epochs": 1})");
    CHECK(grown.schema().state().numbers.size() == 3);
    REQUIRE(grown.schema().classes() == std::vector<std::string>{"no", "yes", "maybe"});
    const std::vector<double> after = days.predict(kept);
    for (const u64 row : {0, 1})
      CHECK(after[3 * row + 1] / after[3 * row] ==
            doctest::Approx(before[2 * row + 1] / before[2 * row]).epsilon(1e-4));
  }
}

/// Trains on the first rows, starts from that on the second, and predicts the third.
std::vector<double> after_two_days(const std::string& json,
                                   const std::array<std::string, 3>& rows) {
  const TempDir folder;
  TrainOptions first;
  first.merge_json(R"({"backend": "cpu", "threads": 1})");
  TrainOptions second = first;
  first.merge_json(R"({"hidden": [32], "ensemble": 1})");
  first.merge_json(json);
  second.from = first.out = folder.path("first");
  train({.paths = {folder.write("first.csv", rows[0])}}, first);
  return train({.paths = {folder.write("second.csv", rows[1])}}, second)
      .predict(Source{.paths = {folder.write("new.csv", rows[2])}});
}

TEST_CASE("numbers beyond the first range are learnt, and those within it are not forgotten") {
  const auto rows_from = [](float low) {
    std::string text = "shop,x,y\n";
    for (u64 row = 0; row < 400; ++row) {
      const float x = low + 10 * Random(1).uniform(row);
      text += fmt::format("s{},{},{}\n", row % 4, x, x + row % 4 + Random(2).symmetric(row, 1));
    }
    return text;
  };
  for (const float low : {10.0F, -10.0F}) {
    const std::string asked = fmt::format("shop,x\ns0,1\ns0,9\ns0,{}\ns0,{}\n", low + 1, low + 9);
    CHECK(largest_difference(
              after_two_days(R"({"target": "y"})", {rows_from(0), rows_from(low), asked}),
              {1, 9, low + 1, low + 9}) < 1.2);
  }
}

TEST_CASE("later dates are learnt, and the earlier ones are not forgotten") {
  const auto rows_of = [](int year) {
    std::string text = "when,shop,y\n";
    for (u64 row = 0; row < 672; ++row) {
      text += fmt::format("{}-{:02}-{:02},s{},{}\n", year, 1 + row % 12, 1 + row / 12 % 28, row % 5,
                          2 * (year - 2022) + row % 12 / 6.0 + Random(year).symmetric(row, 0.1F));
    }
    return text;
  };
  const std::string asked = "when,shop\n2022-01-15,s0\n2022-07-15,s0\n2023-07-15,s0\n";
  CHECK(largest_difference(
            after_two_days(R"({"target": "y"})", {rows_of(2022), rows_of(2023), asked}),
            {0, 1, 3}) < 0.3);
}

TEST_CASE("today's new ids teach what to expect of an unseen one") {
  const auto rows_of = [](const char* user, u64 users, double level) {
    std::string text = "user,shop,y\n";
    for (u64 row = 0; row < 2000; ++row) {
      text += fmt::format("{}{},s{},{}\n", user, row % users, row % 3,
                          level + row % 3 + Random(users).symmetric(row, 1));
    }
    return text;
  };
  const auto after = [&](double level) {
    return after_two_days(R"({"target": "y"})", {rows_of("old", 20, 0), rows_of("new", 200, level),
                                                 "user,shop\nunseen,s1\nold1,s1\n"});
  };
  const std::vector<double> same = after(0);
  const std::vector<double> higher = after(2);
  CHECK(higher[0] > same[0] + 0.3);
}

TEST_CASE("new classes and labels are learnt, beside other targets") {
  const auto rows_of = [](u64 kinds) {
    std::string text = "kind,labels,class\n";
    for (u64 row = 0; row < 400; ++row) text += fmt::format("k{0},all|l{0},c{0}\n", row % kinds);
    return text;
  };
  const std::vector<double> chances =
      after_two_days(R"({"target": "labels,class", "statistics": "kind", "epochs": 10})",
                     {rows_of(3), rows_of(4), "kind,note\nk0,a\nk3,b\n"});
  CHECK(largest_difference(chances, {1, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1}) < 0.25);
}

TEST_CASE("what does not fit the earlier model is refused by name") {
  Days days("{}");
  const auto refused = [&](const std::string& rows, const char* json, const char* cause) {
    CHECK_THROWS_WITH(days.warm_start(repeated_row(rows, 30), json), doctest::Contains(cause));
  };
  refused("u1,i1,t1,5,kept\nu1,i1,t1,5,left\n", "{}", "'kept'");
  CHECK_FAILS_WITH(days.warm_start(repeated_row("u1,i1,t1,5,yes\n", 30) + "u1,i1,t1,5,yse\n"),
                   "'yse'");
  refused("u1,i1,t1,cheap,yes\nu1,i1,t1,dear,no\n", "{}", "'price'");
  refused("1.5,i1,t1,5,yes\n2.5,i1,t1,5,no\n", "{}", "'user' has changed its type");
  refused("u1,i1,t1,5,yes\n", R"({"hidden": [3]})", "--hidden");
  TrainOptions options;
  options.from = days.path;
  CHECK_THROWS_WITH(
      train({.paths = {days.shop.folder.write("few.csv", "user,tags,price,bought\nu1,t1,2,no\n")}},
            options),
      doctest::Contains("'item'"));
  options.out = days.path;
  CHECK_THROWS_WITH(train(days.shop.source, options), doctest::Contains("day0"));
}

}  // namespace
}  // namespace weft::test
