#include <algorithm>
#include <future>
#include <thread>

#include "weft/models/selftest/toy_task.h"
#include "weft/models/shuffle.h"
#include "weft/models/tuning/settings.h"
#include "weft/tests/models/runs.h"

namespace weft::test {

TEST_CASE("each task is inferred and learnt") {
  const Shop shop(1500);
  const Source unseen{.paths = {shop.folder.write("test.csv", shop_rows(500, 2))}};
  CHECK(shop.train().evaluate(unseen).metrics.auc.value() > 0.95);

  const Model sizes = shop.train(R"({"target": "size", "ignore": "bought,spent"})");
  CHECK(sizes.schema().classes().size() == 3);
  CHECK(sizes.evaluate(unseen).metrics.accuracy.value() > 0.75);

  // The noise alone gives 5.8, and the mean gives over 30.
  const Model amounts = shop.train(R"({"target": "spent", "ignore": "bought,size"})");
  CHECK(amounts.evaluate(unseen).metrics.rmse.value() < 11);
}

TEST_CASE("every architecture and every optimiser learns") {
  const Shop shop(1500);
  const auto auc_with = [&](const std::string& json) {
    return shop.train(json).evaluate(shop.source).metrics.auc.value();
  };
  for (const std::string& name : architecture_names()) {
    INFO(name);
    CHECK(auc_with(fmt::format(R"({{"model": "{}"}})", name)) > 0.93);
  }
  for (const std::string name : {"sgd", "adagrad", "rowwise-adagrad", "adam", "adamw", "ftrl"}) {
    INFO(name);
    CHECK(auc_with(fmt::format(R"({{"optimizer": "{}", "lr": 0.1, "table-lr": {}, "clip": 2}})",
                               name, name == "sgd" ? 5 : 0.1)) > 0.9);
  }
}

TEST_CASE("1, 2 and 5 threads save the same bytes, and another seed does not") {
  const Shop shop(3000);
  for (const std::string& name : architecture_names()) {
    const auto bytes_with = [&](int threads, int seed) {
      return read_file(shop.save("model", fmt::format(R"({{"model": "{}", "threads": {}, "seed": {},
          "batch-size": 1100, "hidden": [130, 70], "epochs": 2, "clip": 0.1}})",
                                                      name, threads, seed)));
    };
    INFO(name);
    const std::string alone = bytes_with(1, 0);
    CHECK((bytes_with(2, 0) == alone));
    CHECK((bytes_with(5, 0) == alone));
    CHECK((bytes_with(1, 1) != alone));
  }
}

TEST_CASE("weights that are updated as their gradients are made get the bits of a later update") {
  const Shop shop(1500);
  for (const std::string& name : architecture_names()) {
    // A limit that is never reached makes the step store its whole gradient first.
    const auto predictions_with = [&](int threads, const char* more) {
      const std::string options = fmt::format(R"({{"model": "{}", "threads": {}, "epochs": 2,
          "batch-size": 100, "hidden": [130, 70], "embedding-size": 21{}}})",
                                              name, threads, more);
      return predictions_of(shop.train(options), shop.source);
    };
    INFO(name);
    const std::vector<double> stored = predictions_with(1, R"(, "clip": 1e30)");
    for (const int threads : {1, 2, 5}) CHECK((predictions_with(threads, "") == stored));
  }
}

TEST_CASE("members that train side by side give the model and the reports of one after another") {
  const Shop shop(2000);
  for (const char* more : {R"("refit": true)", R"("refit": false)", R"("max-steps": 130)"}) {
    const auto outcome_with = [&](int threads) {
      std::string reports;
      const TrainHooks hooks{.progress = [&](const TrainProgress& now) {
        if (now.finished)
          reports += fmt::format("{} {} {}\n", now.member, now.epoch, now.finished->train_loss);
        return true;
      }};
      const std::string options =
          fmt::format(R"({{"ensemble": 4, "epochs": 12, "threads": {}, {}}})", threads, more);
      const std::string model = read_file(shop.save("model", options, hooks));
      REQUIRE(!reports.empty());
      return std::pair(model, reports);
    };
    INFO(more);
    const auto in_turn = outcome_with(1);
    CHECK((outcome_with(2) == in_turn));
    CHECK((outcome_with(3) == in_turn));
  }
}

TEST_CASE("early stopping keeps the best weights") {
  const Shop shop(120);
  const Source held{.paths = {shop.folder.write("held.csv", shop_rows(300, 2))}};
  std::vector<double> losses;
  const TrainHooks hooks{.progress = [&](const TrainProgress& progress) {
    if (progress.finished) losses.push_back(progress.finished->validation.value().objective());
    return true;
  }};
  const Model model = shop.train(fmt::format(R"({{"validation": "{}", "epochs": 200, "patience": 3,
      "dropout": 0, "id-dropout": 0, "ensemble": 1}})",
                                             held.paths[0]),
                                 hooks);
  const auto best = std::ranges::min_element(losses);
  CHECK(losses.end() - best == 4);
  CHECK(model.evaluate(held).metrics.objective() == doctest::Approx(*best).epsilon(1e-6));
}

TEST_CASE("without validation every row trains for every epoch, a last batch of one included") {
  const Model model = Shop(65).train(R"({"validation": 0, "epochs": 7})");
  CHECK(model.description().train_rows == 65);
  CHECK(model.description().members[0].steps == 21);
}

TEST_CASE("unseen ids share the reserved row and are counted") {
  const Shop shop;
  const Model model = shop.train();
  const Source rows{.paths = {shop.folder.write("new.csv",
                                                "price,user,item,tags,bought\n3,new,i1,t1,yes\n"
                                                "3,other,i1,t1,no\n3,u1,i1,t1,no\n")}};
  const std::vector<double> predicted = predictions_of(model, rows);
  CHECK(predicted[1] == predicted[3]);
  CHECK(predicted[1] != predicted[5]);
  CHECK(model.evaluate(rows).input.unseen_ids == decltype(EncodeSummary::unseen_ids){{"user", 2}});
}

TEST_CASE("an ensemble's members differ, and its file holds them all") {
  const Shop shop;
  const Model three = Model::load(shop.save("three", R"({"ensemble": 3})"), open_device("cpu"));
  const Model one = shop.train(R"({"ensemble": 1})");
  CHECK(three.matrix("hidden0.bias", 0) == one.matrix("hidden0.bias"));
  CHECK(three.matrix("hidden0.bias", 1) != three.matrix("hidden0.bias", 2));
  const std::vector<double> predicted = predictions_of(three, shop.source);
  CHECK(predicted[0] + predicted[1] == doctest::Approx(1));
  CHECK(largest_difference(predicted, predictions_of(one, shop.source)) > 1e-3);
}

TEST_CASE("divergence names the step and saves nothing") {
  const Shop shop;
  const std::string path = shop.save("model");
  const std::string before = read_file(path);
  const std::string message = error_of([&] {
    shop.save("model", R"({"target": "spent", "ignore": "bought,size", "optimizer": "sgd",
                           "lr": 1000})");
  });
  CHECK_CONTAINS(message, "at step ");
  CHECK_CONTAINS(message, "--lr");
  CHECK((read_file(path) == before));
}

TEST_CASE("what cannot work is refused before the first step") {
  const Shop shop;
  const TrainHooks hooks{.started = [] { FAIL("training began"); }};
  CHECK_FAILS_WITH(shop.save("no/such/folder", "{}", hooks), "no/such/folder");
  CHECK_FAILS_WITH(shop.save("rows.csv", "{}", hooks), "input");
  CHECK_FAILS_WITH(
      shop.train(R"({"hash-buckets": "user=4000000", "embedding-size": 1000000})", hooks),
      "bytes) free");
  CHECK_FAILS_WITH(shop.train(R"({"target": "sold"})", hooks), "sold");
  CHECK_FAILS_WITH(shop.train(R"({"backend": "abacus"})", hooks), "abacus");
}

TEST_CASE("many threads predict with one model") {
  const Shop shop;
  const Model model = shop.train(R"({"threads": 2})");
  const std::vector<double> expected = predictions_of(model, shop.source);
  std::vector<std::vector<double>> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (auto& result : results)
      threads.emplace_back([&] { result = predictions_of(model, shop.source); });
  }
  for (const auto& result : results) CHECK((result == expected));
}

TEST_CASE("a prediction waits for its own device, and for no other") {
  const auto busy = open_or_skip("opencl");
  if (!busy) return;
  const Shop shop;
  const std::string path = shop.save("model");
  const Model waiting = Model::load(path, busy);
  const Model free = Model::load(path, open_device("opencl"));
  const std::vector<double> expected = waiting.predict(shop.source);

  std::unique_lock turn(busy->turn());
  auto delayed = std::async(std::launch::async, [&] { return waiting.predict(shop.source); });
  CHECK(delayed.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
  CHECK((free.predict(shop.source) == expected));
  turn.unlock();
  CHECK((delayed.get() == expected));
}

TEST_CASE("each epoch visits every row once, in a new order") {
  for (const u64 count : {u64{1}, u64{2}, u64{1001}, Shuffle::kWindowRows + 4097}) {
    std::vector<u64> first(count);
    std::vector<u64> second(count);
    Shuffle(count, 3, 0).fill(0, first);
    Shuffle(count, 3, 1).fill(0, second);
    if (count > 2) CHECK((first != second));
    std::vector<bool> seen(count);
    for (const u64 row : first) seen.at(row) = true;
    CHECK(std::ranges::count(seen, true) == static_cast<std::ptrdiff_t>(count));
  }
}

TEST_CASE("a NaN is not forgotten by the comparison of predictions") {
  CHECK(largest_difference({1, 5, 2}, {1, 2, 3}) == 3);
  CHECK(std::isnan(largest_difference({1, NAN, 2}, {1, 2, 2})));
  CHECK(std::isnan(largest_difference({INFINITY, 2}, {INFINITY, 2})));
}

TEST_CASE("encoded rows train without a device, and at the precision that is asked") {
  const Shop shop;
  TrainOptions options = shop_options();
  const auto cpu = open_device("cpu");
  const TrainingData data = load_training_data(shop.source, load_options(options), cpu->threads());
  CHECK(train(data, options, {}, nullptr).matrix("hidden0.bias") ==
        shop.train().matrix("hidden0.bias"));

  options.precision = Precision::tf32;
  CHECK_FAILS_WITH(train(data, options, {}, nullptr), "tf32");
  CHECK_FAILS_WITH(train(data, options, {}, cpu), "opened for fp32");
  CHECK_FAILS_WITH(train(shop.source, options, {}, cpu), "opened for fp32");

  options = shop_options();
  options.out = shop.folder.path("no/such/folder");
  CHECK_FAILS_WITH(train(data, options, {.started = [] { FAIL("training began"); }}, cpu),
                   "no/such/folder");
}

}  // namespace weft::test
