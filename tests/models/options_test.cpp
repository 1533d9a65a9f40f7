#include "weft/tests/models/runs.h"

namespace weft::test {

TEST_CASE("a model's config reproduces it") {
  const Shop shop;
  const std::string first = shop.save("first", R"({"embedding-size": {"user": 7}, "seed": 4,
      "hash-buckets": {"item": 5}, "pooling": "sum", "table-optimizer": "ftrl", "l1": 0.001})");
  TrainOptions again;
  again.merge_json(Model::describe(first).options.to_json());
  again.backend = "cpu";
  again.out = shop.folder.path("second");
  train(shop.source, again);
  CHECK((read_file(first) == read_file(again.out)));
}

TEST_CASE("bad options name themselves") {
  TrainOptions options;
  CHECK_FAILS_WITH(options.merge_json(R"({"hiden": [3]})", "a.json"), "a.json: unknown option");
  CHECK_FAILS_WITH(options.merge_json("{\n\"lr\": }", "a.json"), "line 2");
  CHECK_FAILS_WITH(options.merge_json(R"({"lr": [1, 2]})"), "--lr takes one value");
  CHECK_FAILS_WITH(options.set("epochs", "-1"), "--epochs");
  CHECK_FAILS_WITH(options.set("lr", "nan"), "--lr");
  CHECK_FAILS_WITH(options.set("optimizer", "newton"), "rowwise-adagrad");
  const Shop shop;
  CHECK_FAILS_WITH(shop.train(R"({"dropout": 1})"), "--dropout");
  CHECK_FAILS_WITH(shop.train(R"({"batch-size": 0})"), "--batch-size");
  CHECK_FAILS_WITH(shop.train(R"({"model": "fm", "embedding-size": {"user": 3}})"), "one size");
}

}  // namespace weft::test
