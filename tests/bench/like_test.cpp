#include "weft/bench/workloads/like.h"

#include <fmt/core.h>

#include <set>

#include "weft/bench/request.h"
#include "weft/bench/suite_file.h"
#include "weft/models/train.h"
#include "weft/runtime/random.h"
#include "weft/tests/support.h"

namespace weft::bench {
namespace {

/// A model of rows with a skewed column, an even one, a bag and a number.
std::string secret_model(const test::TempDir& folder, const std::string& target,
                         const std::string& model) {
  std::string text = "secret_hot,secret_even,secret_bag,secret_x,secret_w,binary,classes,amount\n";
  const Random random(5);
  for (u64 row = 0; row < 3000; ++row) {
    text += fmt::format("secret{},secret{},secret1|secret{}{},{},{},{},secret{},{}\n",
                        row % 10 == 0 ? random.bits(row) % 400 : 0, random.bits(row) % 300,
                        2 + row % 9, row % 2 == 0 ? "|secret0" : "", random.uniform(row),
                        1 + row % 2, row % 2, row % 3, random.uniform(row + 1));
  }
  TrainOptions options;
  for (const auto& [name, value] :
       std::vector<std::pair<std::string, std::string>>{{"target", target},
                                                        {"model", model},
                                                        {"weight", "secret_w"},
                                                        {"cross", "secret_hot*secret_x"},
                                                        {"hidden", "8"},
                                                        {"embedding-size", "4"},
                                                        {"epochs", "1"},
                                                        {"preset", "fast"},
                                                        {"ensemble", "1"},
                                                        {"auto-cross", "0"},
                                                        {"threads", "1"},
                                                        {"backend", "cpu"},
                                                        {"out", folder.path("secret.model")}})
    options.set(name, value);
  train(Source{.paths = {folder.write("secret.csv", text)}}, options);
  return options.out;
}

Result one_result(Request request) {
  request.backends = {"cpu"};
  request.runs = request.steps = 1;
  const ResultFile file = run_benchmark(request);
  REQUIRE(file.results.size() == 1);
  CHECK_MESSAGE(file.results[0].timed(), file.results[0].message);
  return file.results[0];
}

TEST_CASE("rows like a model's have its tables, its skew and its bags") {
  const test::TempDir folder;
  const ModelDescription model = Model::describe(secret_model(folder, "binary", "mlp"));
  const DataRecipe recipe = workload_like(model).recipe;
  CHECK(recipe.table_rows == model.schema.shape().ids.table_rows);
  const Dataset data = generate(recipe, *make_threads(2));
  REQUIRE(data.rows == 2700);
  CHECK(data.bags.at(0).ids.size() / 2700.0 == doctest::Approx(2.5).epsilon(0.01));
  const auto distinct_in_batch = [&](u64 field) {
    std::set<std::pair<u64, u32>> seen;
    for (u64 row = 0; row < data.rows; ++row)
      seen.emplace(row / 270, data.ids[row * data.ids.size() / data.rows + field]);
    return static_cast<double>(seen.size()) / 10;
  };
  // Of 270 real rows, 27 draw among 400 ids and the rest have one; and all draw among 300.
  CHECK(distinct_in_batch(0) == doctest::Approx(27).epsilon(0.25));
  CHECK(distinct_in_batch(1) == doctest::Approx(178).epsilon(0.05));
}

TEST_CASE("a written suite is the model's very case, and holds no id or name") {
  for (const auto& [target, model] : {std::pair("binary", "wide-deep"), std::pair("classes", "dcn"),
                                      std::pair("amount", "dlrm")}) {
    const test::TempDir folder;
    const Request like{.like = secret_model(folder, target, model)};
    write_suite(like, folder.path("suite.json"));
    CHECK(test::read_file(folder.path("suite.json")).find("secret") == std::string::npos);
    const Result from_suite = one_result({.suite = folder.path("suite.json")});
    CHECK(from_suite.fingerprint == one_result(like).fingerprint);
    CHECK(from_suite.training_epochs == 1.0);
  }
}

TEST_CASE("a model that records no skew is timed, with a note") {
  const Request request{.like = WEFT_TEST_FILES "/models-v1/wide-deep.safetensors"};
  CHECK_CONTAINS(make_plan(request).notes.at(0), "does not record its skew");
  CHECK(one_result(request).spec.workload == "like");
}

TEST_CASE("a suite of version 3 has many networks at once, and the length of a training") {
  const Result result = one_result({.suite = WEFT_TEST_FILES "/bench-suite-v3.json"});
  CHECK(result.spec.jobs == 2);
  CHECK(result.training_epochs == 24.0);
}

TEST_CASE("a suite of version 2 gives the same work everywhere, and a damaged one is refused") {
  const std::string path = WEFT_TEST_FILES "/bench-suite-v2.json";
  CHECK(one_result({.suite = path}).fingerprint == "89c08bd0d193cbff");
  const test::TempDir folder;
  const auto refusal = [&](const std::string& from, const std::string& to) {
    std::string text = test::read_file(path);
    text.replace(text.find(from), from.size(), to);
    return test::error_of([&] { read_suite(folder.write("s.json", text)); });
  };
  CHECK_CONTAINS(refusal(R"("version": 2)", R"("version": 4)"), "from a newer Weft");
  CHECK_CONTAINS(refusal(R"("table": 0)", R"("table": 99)"), "a place in table_rows");
  CHECK_CONTAINS(refusal(R"("skew")", R"("slant")"), "field 1: has no field 'slant'");
  CHECK_CONTAINS(refusal(R"("adam")", R"("eve")"), "must be one of sgd");
  CHECK_CONTAINS(refusal(R"("outputs": 1)", R"("outputs": 0)"), "the number of classes");
}

}  // namespace
}  // namespace weft::bench
