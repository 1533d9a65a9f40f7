#include "weft/models/explain.h"

#include <algorithm>
#include <numeric>

#include "weft/models/inference/value_counts.h"
#include "weft/models/layers.h"
#include "weft/models/onnx.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

using Cells = std::vector<std::string>;

Source shop_cells(const Shop& shop, const std::vector<Cells>& rows) {
  std::string text = "user,item,tags,price\n";
  for (const Cells& row : rows) text += fmt::format("{}\n", fmt::join(row, ","));
  return {.paths = {shop.folder.write("cells.csv", text)}};
}

/// By the definition, over every order of the columns, with each row read from a file.
std::vector<double> shapley_values(const Shop& shop, const Model& model, const Cells& own,
                                   const std::vector<Cells>& background) {
  std::vector<Cells> rows;
  std::vector<std::size_t> added;
  std::vector<std::size_t> order{0, 1, 2, 3};
  do {
    for (Cells row : background) {
      for (const std::size_t column : order) {
        rows.push_back(row);
        row[column] = own[column];
        rows.push_back(row);
        added.push_back(column);
      }
    }
  } while (std::ranges::next_permutation(order).found);
  auto frame = std::make_shared<std::vector<FrameColumn>>();
  for (const char* name : {"user", "item", "tags", "price"}) {
    Cells cells;
    for (const Cells& row : rows) cells.push_back(row[frame->size()]);
    frame->push_back({name, cells});
  }
  const std::vector<double> values =
      model.predict(Source{.frame = frame, .read = shop.source.read});
  std::vector<double> shares(4);
  for (std::size_t i = 0; i < added.size(); ++i)
    shares[added[i]] += (values[2 * i + 1] - values[2 * i]) * 4 / static_cast<double>(added.size());
  return shares;
}

constexpr const char* kCrossedSpending =
    R"({"target": "spent", "ignore": "size,bought", "cross": "user*item,item*price",
        "statistics": "user", "ensemble": 2})";

Network gated_network(const Schema& schema) {
  Network network(schema.shape());
  const Value numbers = layers::piecewise_numbers(network, 3);
  const Value ids = layers::embed(network, network.add_tables("embedding", {4}, 0.1F));
  const Value x = layers::embed_dense(network, "first", network.add_tables("more", {2}, 0.1F),
                                      numbers, {.units = 8, .relu = true, .dropout = 0.1F});
  const Value gated =
      layers::multiply_add(network, layers::dense(network, "gate", x, {.units = 8}), x, x);
  const Value all =
      layers::concatenate(network, {gated, layers::pair_dots(network, ids, 4),
                                    layers::sum(network, layers::pair_products(network, ids, 4))});
  const auto outputs = static_cast<u32>(outputs_for(schema));
  layers::add(network,
              {layers::dense(network, "output", all, {.units = outputs}),
               layers::embed(network, network.add_tables("wide", {outputs}, 0), Combine::add)});
  return network;
}

}  // namespace

TEST_CASE("shares are the exact Shapley values of the input columns") {
  const Shop shop;
  const Model model = shop.train(kCrossedSpending);
  const Cells own{"u3", "i2", "t0|t4", "1.5"};
  ModelDescription bare = model.description();
  bare.background = {};
  const std::vector<double> alone =
      Explainer(Model(open_device("cpu"), bare, model.members())).explain(shop_cells(shop, {own}));
  CHECK(largest_difference(alone, shapley_values(shop, model, own, {Cells(4)})) < 1e-4);
  CHECK(alone[3] > 5);

  const std::vector<Cells> others{{"u1", "i1", "t1", "9"}, {"new", "i5", "t2|t3", "4"}};
  const Explainer explainer(model, {.background = shop_cells(shop, others)});
  const std::vector<double> mean = model.predict(shop_cells(shop, others));
  CHECK(explainer.base()[0] == doctest::Approx((mean[0] + mean[1]) / 2));
  CHECK(largest_difference(explainer.explain(shop_cells(shop, {own})),
                           shapley_values(shop, model, own, others)) < 1e-4);
}

TEST_CASE("sampled shares add up, and lie near the exact ones") {
  const Shop shop;
  const Model model = shop.train(R"({"target": "spent", "ignore": [], "hidden": 16})");
  const Source rows{.paths = {shop.folder.write("few.csv", shop_rows(5, 2))}};
  const Explainer sampled(model, {.evaluations = 200});
  REQUIRE(!sampled.is_exact());
  REQUIRE(Explainer(model).is_exact());
  const std::vector<double> shares = sampled.explain(rows);
  const std::vector<double> predictions = model.predict(rows);
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    CHECK(std::accumulate(&shares[6 * row], &shares[6 * row] + 6, sampled.base()[0]) ==
          doctest::Approx(predictions[row]));
  }
  CHECK(largest_difference(shares, Explainer(model).explain(rows)) < 2);
}

TEST_CASE("a saved model's own background gives a base near the mean, and idle columns no share") {
  const Shop shop;
  const Model model = Model::load(shop.save("model", kCrossedSpending), open_device("cpu"));
  const Explainer explainer(model);
  const std::vector<double> all = model.predict(shop.source);
  CHECK(std::abs(explainer.base()[0] - std::accumulate(all.begin(), all.end(), 0.0) / 600) < 6);
  const std::vector<double> shares =
      explainer.explain(shop_cells(shop, {{"u3", "i2", "t2|t4", "0.5"}}));
  // The price takes 20 / 3 from the target for each unit, and its mean is 5.
  CHECK(shares[3] == doctest::Approx(30).epsilon(0.25));
  CHECK(std::abs(shares[2]) < 8);
}

TEST_CASE("importance puts the columns that the target follows from first") {
  const Shop shop;
  const Model model = shop.train(kCrossedSpending);
  const Importances found = importance(model, shop.source, {.rows = 400});
  CHECK(found.rows == 400);
  CHECK(found.metric == "rmse");
  REQUIRE(found.columns.size() == 4);
  CHECK(found.columns[3].column == "tags");
  CHECK(found.columns[3].importance < 0.2 * found.columns[1].importance);
  CHECK(found.columns[0].spread > 0);
  CHECK(found.columns[0].spread < 0.2 * found.columns[0].importance);
  CHECK(importance(model, shop.source, {.repeats = 1}).columns[0].spread == 0);
}

TEST_CASE("the baseline's scores, and groups") {
  const Shop shop;
  const Source few{.paths = {shop.folder.write("few.csv",
                                               "user,item,tags,price,bought,size,spent,day\n"
                                               "u1,i1,t1,1,yes,small,1,10\n"
                                               "u2,i1,t1,2,no,small,2,9\n"
                                               "u3,i1,t1,3,no,large,3,10\n"
                                               "u4,i1,t1,4,no,medium,10,\n")}};
  const Model model = shop.train(R"({"target": "bought,size,spent", "ignore": [], "epochs": 1})");
  const Evaluation scores = model.evaluate(few, {.by = "day"});
  const auto constant = [&](const char* name) { return scores.baseline.find(name).value(); };
  CHECK(constant("bought.log_loss") ==
        doctest::Approx(-0.25 * std::log(0.25) - 0.75 * std::log(0.75)));
  CHECK(constant("bought.auc") == 0.5);
  CHECK(constant("bought.pr_auc") == 0.25);
  CHECK(constant("bought.accuracy") == 0.75);
  CHECK(constant("size.log_loss") == doctest::Approx(1.5 * std::log(2)));
  CHECK(constant("size.accuracy") == 0.5);
  CHECK(constant("spent.rmse") == doctest::Approx(std::sqrt(12.5)));
  CHECK(constant("spent.mae") == doctest::Approx(3));
  REQUIRE(scores.groups.size() == 3);
  CHECK(scores.groups[0].value == "9");
  CHECK(scores.groups[1].metrics.rows == 2);
  CHECK(scores.groups[1].baseline.find("spent.rmse").value() == doctest::Approx(1).epsilon(1e-4));
  CHECK(scores.groups[2].metrics.find("spent.mae").value() ==
        doctest::Approx(std::abs(model.predict(few).back() - 10)));
  CHECK_FAILS_WITH(model.evaluate(few, {.by = "week"}), "--by names");
}

TEST_CASE("counts of very many values keep their weight and their mean") {
  ValueCounts counts;
  for (int value = 0; value < 300'000; ++value) counts.add(static_cast<float>(value), 2);
  double sum = 0;
  for (const auto& [value, weight] : counts.rising()) sum += value * weight;
  CHECK(counts.rising().size() <= 1 << 17);
  CHECK(sum == doctest::Approx(299'999.0 * 300'000).epsilon(1e-12));
}

TEST_CASE("a network of your own saves as a model") {
  const Shop shop;
  const auto device = open_device("cpu", {.threads = 1});
  LoadOptions load{
      .columns = {.target = "bought,spent", .ignore = {"size"}, .loss = {"spent=mae"}}};
  const TrainingData data = load_training_data(shop.source, load, device->threads());
  Network network = gated_network(data.schema);
  const Weights first(*device, network);
  CHECK_FAILS_WITH(Model(device, data.schema, network, first), "need set_targets()");
  set_targets(network, data.schema);
  first.initialize(*device, network, 1);
  TrainerSettings settings{.learner = {.batch_size = 32}, .epochs = 8};
  settings.learner.optimizer.tables.learning_rate = 0.05F;
  Trainer trainer(*device, network, first, data.train, {}, settings);
  while (!trainer.done()) trainer.advance();
  const Weights weights = trainer.finish();
  const Metrics direct = Predictor(*device, network, weights, Task::binary).evaluate(data.train);

  const std::string path = shop.folder.path("own");
  Model(device, data.schema, network, weights).save(path);
  const Model model = Model::load(path, device);
  CHECK(model.description().architecture.name == "custom");
  const Metrics served = model.evaluate(shop.source).metrics;
  CHECK(served.find("bought.auc").value() > 0.8);
  CHECK(served.loss.value() == doctest::Approx(direct.loss.value()).epsilon(1e-6));
  CHECK(largest_difference(model.quantized(ElementType::fp16).predict(shop.source),
                           model.predict(shop.source)) < 0.2);
  CHECK(export_onnx(model, path + ".onnx").outputs.size() == 3);

  const auto pass = [](Workspace&) {};
  for (const char* kind : {"mine", "add"}) {
    Network other = network;
    other.add_layer({.kind = kind,
                     .inputs = {network.output()},
                     .output = other.add_value(2),
                     .forward = pass,
                     .backward = pass});
    CHECK_FAILS_WITH(Model(device, data.schema, other, weights), "only Weft's own layers");
  }
}

}  // namespace weft::test
