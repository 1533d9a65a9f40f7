#include "weft/models/tuning/defaults.h"

#include "weft/data/encode/crosses.h"
#include "weft/models/tuning/input_search.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/settings.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

using CrossNames = std::vector<std::string>;

/// The score is an effect of each column, plus one of each pair of shop and day if they interact.
std::string visit_rows(bool interact, u64 rows = 3000) {
  std::string text = "shop,tags,clerk,day,price,busy,size,takings\n";
  const Random draws(3);
  for (u64 row = 0; row < rows; ++row) {
    const Random draw = draws.stream(row);
    const u64 shop = draw.bits(0) % 9;
    const u64 clerk = draw.bits(1) % 30;
    const u64 day = draw.bits(2) % 7;
    const float price = draw.uniform(3);
    const float chance = std::clamp(draw.uniform(4), 1e-4F, 0.9999F);
    const float score = Random(4).symmetric(shop, 1) + Random(5).symmetric(clerk, 1) + price +
                        (interact ? Random(6).symmetric(7 * shop + day, 2) : 0) +
                        std::log(chance / (1 - chance));
    text += fmt::format("s{},t{}|u,c{},{},{:.4f},{:d},{},{:.3f}\n", shop, row % 3, clerk, day,
                        price, score > 0.5F,
                        score < 0   ? "small"
                        : score < 1 ? "medium"
                                    : "large",
                        score);
  }
  return text;
}

struct Visits {
  explicit Visits(bool interact, u64 rows = 3000)
      : source{.paths = {folder.write("visits.csv", visit_rows(interact, rows))}} {}

  static TrainOptions options(const std::string& json = "{}") {
    TrainOptions options;
    options.merge_json(R"({"target": "busy", "ignore": "size,takings", "multi-valued": "tags",
                           "backend": "cpu", "threads": 1})");
    options.merge_json(json);
    return options;
  }

  TrainingData load(const std::string& json = "{}") const {
    return load_training_data(source, load_options(options(json)), *threads);
  }

  TrainOptions filled(const std::string& json) const {
    TrainOptions chosen = options(json);
    const TrainingData data = with_found_inputs(load(json), chosen, *threads);
    return with_defaults(chosen, data);
  }

  TempDir folder;
  Source source;
  std::shared_ptr<Threads> threads = make_threads(1);
};

TEST_CASE("the search finds a planted interaction, and none where effects only add up") {
  const Visits crossed(true);
  const Visits additive(false);
  for (const char* task : {"{}", R"({"target": "size", "ignore": "busy,takings"})",
                           R"({"target": "takings", "ignore": "busy,size"})"}) {
    CAPTURE(task);
    const CrossNames found = find_crosses(crossed.load(task), 8, *crossed.threads);
    REQUIRE(found.size() == 1);
    CHECK((found[0] == "shop*day" || found[0] == "day*shop"));
    CHECK(find_crosses(additive.load(task), 8, *additive.threads).empty());
  }
}

TEST_CASE("crosses added to encoded rows are those that loading makes") {
  const Visits visits(true, 200);
  const TrainingData added =
      with_crosses(visits.load(), {"shop*day", "price*clerk*day"}, *visits.threads);
  const TrainingData loaded = visits.load(R"({"cross": "shop*day,price*clerk*day"})");
  CHECK(added.schema.to_json() == loaded.schema.to_json());
  CHECK(std::ranges::equal(added.train.ids, loaded.train.ids));
  CHECK(std::ranges::equal(added.validation.ids, loaded.validation.ids));
}

TEST_CASE("the stored config reproduces a model whose crosses were found") {
  const Visits visits(true);
  const Model model = train(visits.source, Visits::options(R"({"epochs": 1})"));
  const TrainOptions& stored = model.description().options;
  CHECK(stored.columns.cross.size() == 1);
  const Model again = train(visits.source, Visits::options(stored.to_json()));
  CHECK(again.description().options.to_json() == stored.to_json());
  CHECK(predictions_of(again, visits.source) == predictions_of(model, visits.source));
}

TEST_CASE("only the options that ask for less turn off the ensemble and the crosses") {
  const Visits visits(true);
  for (const char* json : {"{}", R"({"epochs": 2})", R"({"hidden": [8]})",
                           R"({"embedding-size": 3})", R"({"model": "fm"})"}) {
    CAPTURE(json);
    const TrainOptions options = visits.filled(json);
    CHECK(options.ensemble > 1);
    CHECK(options.columns.cross.size() == 1);
  }
  CHECK(visits.filled(R"({"validation": 0})").ensemble == 1);
  CHECK(visits.filled(R"({"auto-cross": 0})").columns.cross.empty());
}

TEST_CASE("--lr alone steers the tables too") {
  const Visits visits(true, 200);
  const TrainOptions usual = visits.filled("{}");
  const TrainOptions slow = visits.filled(fmt::format(R"({{"lr": {}}})", usual.lr.value() / 10));
  CHECK(slow.table_lr.value() == doctest::Approx(usual.table_lr.value() / 10));
}

TEST_CASE("a factorisation machine learns a product of numbers") {
  std::string text = "a,b,y\n";
  for (u64 row = 0; row < 400; ++row) {
    const float a = Random(1).symmetric(row, 1);
    const float b = Random(2).symmetric(row, 1);
    text += fmt::format("{},{},{:d}\n", a, b, a * b > 0);
  }
  const TempDir folder;
  const Source source{.paths = {folder.write("rows.csv", text)}};
  TrainOptions options;
  options.merge_json(R"({"target": "y", "model": "fm", "backend": "cpu", "threads": 1})");
  CHECK(train(source, options).description().members[0].validation.auc > 0.9);
}

TEST_CASE("an optimiser other than Adam serves the tables too, at the same rate") {
  const Visits visits(true, 200);
  const TrainOptions named = visits.filled(R"({"optimizer": "adagrad", "lr": 0.3})");
  CHECK(named.table_lr == 0.3);
  CHECK(named.weight_decay == 0);
  CHECK(visits.filled(R"({"batch-size": 20})").table_epsilon == 0.05);
}

}  // namespace
}  // namespace weft::test
