// --from.
#include "weft/data/schema_state.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// Yesterday's model of shop_rows, and what goes on from it.
struct Days {
  explicit Days(const std::string& json) : path(shop.save("day0", json)) {}

  Model go_on(const std::string& rows, const std::string& json = "{}") {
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
    const Model grown = days.go_on(today, kStandStill);
    CHECK(grown.schema().row_of(grown.schema().table_of("user"), "new"));
    CHECK(grown.schema().row_of(grown.schema().table_of("user"), "u1"));
    CHECK(largest_difference(days.predict(kept), before) < 1e-6);
    if (!grown.schema().state().statistics.empty()) continue;

    const Model smaller = days.go_on(today, R"({"forget-after": 2, "lr": 1e-20})");
    CHECK(!smaller.schema().row_of(smaller.schema().table_of("user"), "u1"));
    CHECK(largest_difference(days.predict(kept), before) < 1e-6);
  }
}

TEST_CASE("new ids and their crosses are learnt, and old ones are not forgotten") {
  Days days(R"({"cross": "user*item", "statistics": "user"})");
  const double before = Model::load(days.path).evaluate(days.shop.source).metrics.auc.value();
  const Model model = days.go_on(repeated_row("keen,i1,t1,5,yes\nshy,i1,t1,5,no\n", 100));
  const std::vector<double> chances = days.predict("keen,i1,t1,5,no\nshy,i1,t1,5,no\n");
  CHECK(chances[1] > 0.8);
  CHECK(chances[3] < 0.2);
  CHECK(model.evaluate(days.shop.source).metrics.auc > before - 0.03);
  CHECK(model.description().train_rows == 540 + 200);
}

TEST_CASE("what does not fit the earlier model is refused by name") {
  Days days("{}");
  const auto refused = [&](const std::string& rows, const char* json, const char* cause) {
    CHECK_THROWS_WITH(days.go_on(repeated_row(rows, 30), json), doctest::Contains(cause));
  };
  refused("u1,i1,t1,5,maybe\n", "{}", "'maybe'");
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
