#include <algorithm>

#include "weft/models/outputs.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

using Strings = std::vector<std::string>;

/// Targets of every kind that follow from `shop` and `x`. With `gaps`, each is absent now and then.
std::string sales_rows(u64 rows, bool gaps = false) {
  std::string text = "shop,x,sold,price,verdict,size,tags\n";
  const Random draws(3);
  for (u64 row = 0; row < rows; ++row) {
    const u64 shop = draws.bits(4 * row) % 4;
    const float x = draws.uniform(4 * row + 1);
    const float noise = draws.uniform(4 * row + 2);
    Strings cells{fmt::format("{}", noise < 0.5F ? 0 : shop * shop * 2),
                  fmt::format("{:.3f}", 100 + 10 * static_cast<float>(shop) + 10 * noise),
                  noise < 0.4F * x ? "fraud" : "ok", Strings{"s", "m", "l", "l"}[shop],
                  Strings{"", "far", "big", "big|far"}[shop % 2 * 2 + (x > 0.5F ? 1 : 0)]};
    if (gaps) cells[row % cells.size()] = "NA";
    text += fmt::format("s{},{:.3f},{}\n", shop, x, fmt::join(cells, ","));
  }
  return text;
}

struct Sales {
  explicit Sales(bool gaps = false)
      : source{.paths = {folder.write("sales.csv", sales_rows(1200, gaps))}} {}

  TrainOptions options(const std::string& targets, const std::string& json) const {
    TrainOptions options;
    options.merge_json(R"({"hidden": [16], "batch-size": 32, "epochs": 10, "lr": 0.02, "dropout": 0,
                           "ensemble": 1, "backend": "cpu", "threads": 1})");
    options.columns.target = targets;
    for (const char* name : {"sold", "price", "verdict", "size", "tags"}) {
      if (targets.find(name) == std::string::npos) options.columns.ignore.emplace_back(name);
    }
    options.merge_json(json);
    return options;
  }

  Model train(const std::string& targets, const std::string& json = "{}") const {
    return weft::train(source, options(targets, json));
  }

  Source rows(const std::string& text) const { return {.paths = {folder.write("new.csv", text)}}; }
  std::vector<double> each_shop(const Model& model) const {
    return model.predict(rows("shop,x\ns0,0.5\ns1,0.5\ns2,0.5\ns3,0.5\n"));
  }

  TempDir folder;
  Source source;
};

constexpr const char* kAllTargets = "price,verdict,size,tags,sold";
constexpr const char* kMixedLosses =
    R"({"loss": "price=quantile:0.1,0.9,sold=poisson", "class-weight": "fraud=2"})";

}  // namespace

TEST_CASE("a count's forecast is its mean, and never below zero") {
  const Sales sales;
  for (const std::string loss : {"poisson", "tweedie:1.3"}) {
    const Model model = sales.train("sold", R"({"loss": ")" + loss + "\"}");
    CHECK(model.schema().task() == Task::regression);
    CHECK(std::ranges::min(model.predict(sales.source)) > 0);
    CHECK(largest_difference(sales.each_shop(model), {0, 1, 4, 9}) < 1.2);
  }
  const Model median = sales.train("sold", R"({"loss": "quantile:0.2"})");
  CHECK(std::ranges::min(median.predict(sales.source)) == 0);
}

TEST_CASE("the squared loss keeps a count from below zero too, until a row has been there") {
  const Sales sales;
  // A line through 0, 1, 4 and 9 starts below zero.
  std::string counts = "x,sold\n";
  std::string losses = counts;
  for (int row = 0; row < 400; ++row) {
    counts += fmt::format("{}.5,{}\n", row % 40, row % 40 / 10 * (row % 40 / 10));
    losses += fmt::format("{}.5,-3\n", row % 40);
  }
  TrainOptions options;
  options.merge_json(R"({"target": "sold", "task": "regression", "model": "linear", "lr": 0.02,
                         "table-lr": 1e-20, "number-pieces": 0, "backend": "cpu"})");
  options.out = sales.folder.write("counts.safetensors", "");
  const Model model = weft::train(sales.rows(counts), options);
  CHECK(model.predict(sales.rows("x\n0.5\n"))[0] == 0);
  CHECK(model.evaluate(sales.rows("x,sold\n0.5,0\n")).metrics.rmse.value() < 1e-6);

  TrainOptions next;
  next.merge_json(R"({"backend": "cpu", "lr": 0.02})");
  next.from = options.out;
  CHECK(weft::train(sales.rows(losses), next).predict(sales.rows("x\n0.5\n"))[0] < 0);
}

TEST_CASE("quantiles cover their share of the rows, and never cross") {
  const Sales sales;
  const Model model =
      sales.train("price", R"({"loss": "quantile:0.9,0.1,0.5,0.5001", "lr": 0.005})");
  CHECK(prediction_names(model.schema()) == Strings{"q_0.1", "q_0.5", "q_0.5001", "q_0.9"});
  const std::vector<double> all = model.predict(sales.source);
  for (u64 i = 0; i < all.size(); i += 4) REQUIRE(std::is_sorted(&all[i], &all[i] + 4));
  const Evaluation scores = model.evaluate(sales.source);
  CHECK(std::abs(scores.metrics.find("coverage_0.1").value() - 0.1) < 0.05);
  CHECK(std::abs(scores.metrics.find("coverage_0.9").value() - 0.9) < 0.05);
  // Noise that is uniform over 10 has a pinball loss of 10 q (1 - q) / 2 at the quantile q.
  CHECK(scores.metrics.loss.value() == doctest::Approx((0.45 + 1.25) / 2).epsilon(0.05));
  const EpochLosses last = model.description().members[0].history.back();
  CHECK(last.train == doctest::Approx(last.validation.value()).epsilon(0.15));
}

TEST_CASE("mae and huber pay no heed to wild values") {
  Sales sales;
  std::string text = "shop,x,price\n";
  for (int row = 0; row < 1200; ++row) {
    text += fmt::format("s{},{},{}\n", row % 4, row % 7 / 6.0,
                        row % 41 == 0 ? 1e9 : 10.0 * (row % 4) + 0.1 * (row % 3));
  }
  sales.source.paths = {sales.folder.write("wild.csv", text)};
  for (const std::string loss : {"mae", "huber", "huber:2"}) {
    const Model model = sales.train("price", R"({"ignore": [], "loss": ")" + loss + "\"}");
    CHECK(largest_difference(sales.each_shop(model), {0.1, 10.1, 20.1, 30.1}) < 2);
  }
}

TEST_CASE("a target outside its loss's range is an error with its line") {
  Sales sales;
  const Model model = sales.train("sold", R"({"loss": "poisson", "epochs": 1})");
  const Source bad = sales.rows("shop,x,sold\ns1,0.5,2\ns2,0.5,-1\n");
  const char* const reason = "line 3: the target 'sold' is '-1', but --loss poisson needs zero";
  CHECK_FAILS_WITH(model.evaluate(bad), reason);
  CHECK_FAILS_WITH(sales.train("sold", R"({"loss": "tweedie:2.5"})"), "one power from");
  CHECK_FAILS_WITH(sales.train("sold", R"({"loss": "quantile:50"})"), "above 0 and below 1");
  CHECK_FAILS_WITH(sales.train("sold", R"({"loss": "sould=mae"})"),
                   "'sould', which is not a target");
  CHECK_FAILS_WITH(sales.train("verdict,size", R"({"loss": "mae"})"), "fits none of the targets");
  CHECK_FAILS_WITH(sales.train("sold", R"({"loss": "mae", "task": "binary"})"),
                   "is for regression");
  sales.source = bad;
  CHECK_FAILS_WITH(sales.train("sold", R"({"loss": "poisson", "ignore": []})"), reason);
}

TEST_CASE("the positive class, class weights and thresholds") {
  const Sales sales;
  CHECK(sales.train("verdict", R"({"epochs": 1})").schema().classes() == Strings{"fraud", "ok"});
  const Model model = sales.train("verdict", R"({"positive": "fraud"})");
  REQUIRE(model.schema().classes() == Strings{"ok", "fraud"});
  const Source middle = sales.rows("shop,x\ns1,0.5\n");
  const std::vector<double> row = model.predict(middle);
  CHECK(std::abs(row[1] - 0.2) < 0.1);
  CHECK(Decider(model.schema()).label(0, row) == "ok");
  CHECK(Decider(model.schema(), {"0.05"}).label(0, row) == "fraud");
  CHECK(Decider(model.schema(), {"0.25"}).label(0, std::vector{0.75, 0.25}) == "fraud");
  CHECK_FAILS_WITH(Decider(model.schema(), {"50"}), "from 0 to 1");

  // A fifth of the rows, at four times the weight, is as much as the rest.
  for (const std::string weights : {"fraud=4", "balanced"}) {
    const Model even = sales.train("verdict", R"({"class-weight": ")" + weights + "\"}");
    const std::vector<double>& each = even.schema().targets()[0].class_weights;
    CHECK(each[0] / each[1] == doctest::Approx(4).epsilon(0.15));
    CHECK(std::abs(even.predict(middle)[0] - 0.5) < 0.15);
  }
  CHECK_FAILS_WITH(sales.train("verdict", R"({"positive": "theft"})"), "classes are: fraud, ok");
  CHECK_FAILS_WITH(sales.train("size", R"({"positive": "l"})"), "no class of a binary target");
  CHECK_FAILS_WITH(sales.train("price", R"({"class-weight": "balanced"})"), "is a regression");
  CHECK_FAILS_WITH(sales.train("size", R"({"class-weight": "l=-1"})"), "LABEL=X");
}

TEST_CASE("a column of lists is a multi-label target, and an empty cell has no label") {
  const Sales sales;
  const Model model = sales.train("tags");
  REQUIRE(model.schema().task() == Task::multilabel);
  CHECK(prediction_names(model.schema()) == Strings{"p_big", "p_far"});
  const std::vector<double> all = model.predict(sales.rows("shop,x\ns1,0.9\ns0,0.1\n"));
  CHECK(Decider(model.schema()).label(0, std::span(all).first(2)) == "big|far");
  CHECK(Decider(model.schema()).label(0, std::span(all).last(2)).empty());
  const Evaluation scores =
      model.evaluate(sales.rows("shop,x,tags\ns0,0.1,\ns1,0.9,far | big|new\ns1,0.1,NA\n"));
  CHECK(scores.metrics.rows == 2);
  CHECK(scores.metrics.accuracy == 1);
  CHECK_CONTAINS(scores.input.notes.back(), "not scored, such as 'new'");
  CHECK(sales.train("tags", R"({"task": "multiclass", "epochs": 1})").schema().classes().size() ==
        3);
}

TEST_CASE("one network learns targets of every kind from rows that each lack one") {
  const Sales sales(/*gaps=*/true);
  TrainOptions options = sales.options(kAllTargets, kMixedLosses);
  options.out = sales.folder.path("model");
  options.cache = sales.folder.path("cache");
  const Model model = train(sales.source, options);
  CHECK(prediction_names(model.schema()) ==
        Strings{"price.q_0.1", "price.q_0.9", "verdict.p_fraud", "verdict.p_ok", "size.p_l",
                "size.p_m", "size.p_s", "tags.p_big", "tags.p_far", "sold.prediction"});
  const Evaluation scores = model.evaluate(sales.source);
  CHECK(scores.metrics.rows == 1200);
  CHECK(scores.metrics.find("price.rows") == 960);
  CHECK(scores.metrics.find("price.pinball").value() < 0.65);
  CHECK(scores.metrics.find("verdict.auc").value() > 0.6);
  CHECK(scores.metrics.find("size.accuracy") == 1);
  CHECK(scores.metrics.find("tags.accuracy").value() > 0.97);
  CHECK(scores.metrics.find("sold.rmse").value() <
        0.85 * scores.baseline.find("sold.rmse").value());

  const std::vector<double> predictions = model.predict(sales.source);
  CHECK(Model::load(options.out, open_device("cpu")).predict(sales.source) == predictions);
  CHECK(train(sales.source, options).predict(sales.source) == predictions);
  TrainOptions stored = Model::describe(options.out).options;
  stored.backend = "cpu";
  CHECK(train(sales.source, stored).predict(sales.source) == predictions);
  CHECK(model.predict(sales.rows("s1,0.5\n")) == model.predict(sales.rows("shop,x\ns1,0.5\n")));
}

TEST_CASE("a run with several targets resumes to the same file, and not with another loss") {
  const Sales sales(/*gaps=*/true);
  TrainOptions options = sales.options(kAllTargets, kMixedLosses);
  options.epochs = 3;
  options.out = sales.folder.path("whole");
  train(sales.source, options);
  options.out = sales.folder.path("parts");
  options.max_steps = 50;
  train(sales.source, options);
  options.max_steps = 0;
  options.resume = options.out + ".checkpoint";
  TrainOptions other = options;
  other.set("loss", "price=quantile:0.2,0.9,sold=poisson");
  CHECK_FAILS_WITH(train(sales.source, other), "cannot resume");
  train(sales.source, options);
  CHECK(read_file(options.out) == read_file(sales.folder.path("whole")));
}

TEST_CASE("several targets train alike on each backend") {
  const Sales sales(/*gaps=*/true);
  TrainOptions options = sales.options(kAllTargets, kMixedLosses);
  options.set("loss", "price=huber,sold=tweedie:1.5");
  options.merge_json(R"({"epochs": 1, "optimizer": "sgd", "lr": 0.01, "batch-size": 128})");
  const std::vector<double> expected = train(sales.source, options).predict(sales.source);
  on_each_backend([&](Device& device) {
    const std::shared_ptr<Device> borrowed(&device, [](Device*) {});
    CHECK(largest_difference(train(sales.source, options, {}, borrowed).predict(sales.source),
                             expected) < 1e-3);
  });
}

TEST_CASE("several targets are named once each, and a name may hold a comma") {
  Sales sales;
  CHECK_FAILS_WITH(sales.train("sold,sold"), "names 'sold' twice");
  CHECK_FAILS_WITH(sales.train("sold,prize"), "'prize'");
  const Model typed = sales.train("sold,price", R"({"task": "sold=regression", "epochs": 1})");
  CHECK(typed.prediction_width() == 2);
  sales.source = sales.rows("x,\"a,b\",c\n1,yes,\n2,no,\n3,yes,\n");
  const std::string bare = R"({"ignore": [], "validation": 0, "epochs": 1})";
  CHECK(sales.train("a,b", bare).schema().targets().size() == 1);
  CHECK_FAILS_WITH(sales.train("x,c", bare), "'c' has no value in any training row");
}

}  // namespace weft::test
