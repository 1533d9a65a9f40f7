#include "weft/models/sweep/sweep.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "weft/models/sweep/folds.h"
#include "weft/models/sweep/local_scheduler.h"
#include "weft/models/sweep/search_space.h"
#include "weft/models/tuning/settings.h"
#include "weft/tests/models/runs.h"

namespace weft {
namespace {

struct ShopSweep : test::Shop {
  explicit ShopSweep(std::vector<std::string> vary) : Shop(300) {
    options = {
        .train = test::shop_options(R"({"ensemble": 1})"), .vary = std::move(vary), .prune = false};
    options.train.out = folder.path("best");
  }

  /// Also counts the trials that ran, and stops after `limit` of them.
  std::vector<Trial> run(u64 limit = 1000) {
    ran = 0;
    return sweep(source, options,
                 {.finished = [&](const Trial&, u64, u64) { ++ran; },
                  .interrupted = [&] { return ran >= limit; }})
        .trials;
  }

  SweepOptions options;
  std::atomic<u64> ran = 0;
};

TEST_CASE("a grid has every combination once, and random draws stay in their ranges") {
  const auto grid = plan_trials({"lr=0.1,0.2,0.3", "hidden=8/16,4"}, 0, 0);
  CHECK(std::set(grid.begin(), grid.end()).size() == 6);
  CHECK(std::ranges::count(grid, TrialSettings{{"lr", "0.2"}, {"hidden", "16,4"}}) == 1);

  const std::vector<std::string> ranges{"lr=1e-5..1e-1", "batch_size=3..5"};
  const auto draws = plan_trials(ranges, 200, 1);
  REQUIRE(draws.size() == 200);
  std::set<std::string> sizes;
  int small_rates = 0;
  for (const TrialSettings& draw : draws) {
    const double rate = std::stod(draw[0].second);
    CHECK((rate >= 1e-5 && rate <= 0.1));
    small_rates += rate < 1e-3 ? 1 : 0;
    sizes.insert(draw[1].second);
  }
  CHECK(small_rates == doctest::Approx(100).epsilon(0.25));
  CHECK(sizes == std::set<std::string>{"3", "4", "5"});
  CHECK(plan_trials(ranges, 7, 1) == std::vector(draws.begin(), draws.begin() + 7));

  CHECK_FAILS_WITH(plan_trials(ranges, 0, 0), "--trials N");
  CHECK_FAILS_WITH(plan_trials({"rate=1"}, 0, 0), "unknown option 'rate'");
  CHECK_FAILS_WITH(plan_trials({"target=a,b"}, 0, 0), "the same in all trials");
  CHECK_FAILS_WITH(plan_trials({"lr=1", "lr=2"}, 0, 0), "names lr twice");
  CHECK_FAILS_WITH(plan_trials({"lr"}, 0, 0), "NAME=A,B");
}

TEST_CASE("the sweep keeps the model that a single run with the best options makes") {
  ShopSweep shop({"lr=0.0001,0.02", "min-count=1,8"});
  shop.options.jobs = 3;
  const std::vector<Trial> trials = shop.run();
  REQUIRE(trials.size() == 4);
  CHECK(std::ranges::is_sorted(trials, {}, &Trial::score));
  CHECK(trials[0].settings[0].second == "0.02");
  const std::string alone = shop.save(
      "alone", fmt::format(R"({{"ensemble": 1, "min-count": {}}})", trials[0].settings[1].second));
  CHECK(test::read_file(alone) == test::read_file(shop.options.train.out));
  CHECK(trials[0].score() == Model::describe(alone).members[0].validation.log_loss);

  shop.options.metric = "auc";
  CHECK(std::ranges::is_sorted(shop.run(), std::greater(), &Trial::score));
  shop.options.metric = "rmse";
  CHECK_FAILS_WITH(shop.run(), "--metric");
}

TEST_CASE("a trial that diverges or fails is recorded, and the rest go on") {
  ShopSweep shop({"lr=0.01,1e30", "embedding-size=4/price_of_tea=3"});
  shop.options.train.optimizer = OptimizerKind::sgd;
  const std::vector<Trial> trials = shop.run();
  CHECK(trials.at(0).status == TrialStatus::finished);
  CHECK(trials.at(1).status == TrialStatus::diverged);
  CHECK(trials.at(2).status == TrialStatus::failed);
  CHECK_CONTAINS(trials.at(2).message, "price_of_tea");
  shop.run();
  CHECK(shop.ran == 2);
}

TEST_CASE("a stopped sweep resumes without repeating a trial, and mends what a crash left") {
  ShopSweep shop({"seed=1,2,3,4,5"});
  CHECK_FAILS_WITH(shop.run(2), "the same command goes on");
  const std::string journal = shop.options.train.out + ".sweep";
  std::ofstream(journal, std::ios::app) << R"({"trial":3,"opti)";
  const std::vector<Trial> trials = shop.run();
  CHECK(shop.ran == 3);
  const std::string model = test::read_file(shop.options.train.out);

  shop.folder.write("best", "lost");
  CHECK(to_json(shop.run().at(0)) == to_json(trials.at(0)));
  CHECK(shop.ran == 0);
  CHECK(test::read_file(shop.options.train.out) == model);

  shop.options.vary = {"seed=4,5,6"};
  shop.run();
  CHECK(shop.ran == 1);
  shop.folder.write("rows.csv", test::shop_rows(300, 2));
  shop.run();
  CHECK(shop.ran == 3);
}

TEST_CASE("a journal of version 1 opens, and others are refused untouched") {
  const test::TempDir folder;
  const std::string text = test::read_file(WEFT_TEST_FILES "/sweep-journal-v1.jsonl");
  const Journal journal(folder.write("j", text));
  REQUIRE(journal.trials().size() == 2);
  CHECK(journal.trials()[1].score() == 0.5967553870559754);
  CHECK(journal.trials()[0].status == TrialStatus::diverged);
  CHECK_FAILS_WITH(Journal{folder.path("j")}, "another sweep");

  for (const auto& [content, reason] :
       {std::pair<std::string, std::string>("a,b\n", "is not a sweep's journal"),
        {"{\"format\":\"weft-sweep-journal\",\"version\":4}\n", "from a newer Weft"},
        {text + "{}\n", "damaged at line 4"}}) {
    const std::string path = folder.write("other", content);
    CHECK_CONTAINS(test::error_of([&path] { const Journal refused(path); }), reason);
    CHECK(test::read_file(path) == content);
  }
}

TEST_CASE("a trial is stopped when it trails and is not catching up") {
  const std::vector<std::vector<double>> others{{5, 4, 3}, {6, 5}, {7, 6, 5}};
  CHECK(trails_hopelessly({8}, others));
  CHECK_FALSE(trails_hopelessly({5.5}, others));
  CHECK_FALSE(trails_hopelessly({8}, {others[0], others[1]}));
  CHECK(trails_hopelessly({5.6, 5.5}, others));
  CHECK_FALSE(trails_hopelessly({7.5, 5.5}, others));

  ShopSweep shop({"seed=1,2,3"});
  shop.options.prune = true;
  shop.run();
  shop.options.vary.emplace_back("lr=0.02,1e-7");
  const Trial worst = shop.run().back();
  CHECK(worst.status == TrialStatus::stopped);
  CHECK(worst.epochs < 4);
  shop.options.prune = false;
  CHECK(shop.run().back().status == TrialStatus::finished);
}

TEST_CASE("each row is held out in one fold, where ids that training lacks are reserved") {
  const test::Shop shop(50);
  const TrainingData all = load_training_data(
      shop.source, load_options(test::shop_options(R"({"validation": 0, "min-count": 1})")),
      *make_threads(1));
  std::multiset<float> held_out;
  u64 reserved = 0;
  for (u64 fold = 0; fold < 3; ++fold) {
    const TrainingData data = hold_out_fold(all, fold, 3, 0);
    CHECK(data.train.rows + data.validation.rows == 50);
    CHECK((data.validation.rows == 16 || data.validation.rows == 17));
    CHECK(data.validation.bags.at(0).ids.size() == 2 * data.validation.rows);
    held_out.insert(data.validation.numbers.begin(), data.validation.numbers.end());
    const u64 fields = data.train.ids.size() / data.train.rows;
    std::set<u32> users{Schema::kReservedRow};
    for (u64 row = 0; row < data.train.rows; ++row) users.insert(data.train.ids[row * fields]);
    for (u64 row = 0; row < data.validation.rows; ++row) {
      CHECK(users.contains(data.validation.ids[row * fields]));
      reserved += data.validation.ids[row * fields] == Schema::kReservedRow ? 1 : 0;
    }
  }
  CHECK(held_out == std::multiset(all.train.numbers.begin(), all.train.numbers.end()));
  CHECK(reserved > 0);
}

TEST_CASE("the winner becomes as large an ensemble as a run with no options would be") {
  ShopSweep shop({"epochs=1,2"});
  TrainOptions& options = shop.options.train;
  options = {.columns = options.columns, .backend = "cpu", .threads = 1, .out = options.out};
  shop.run();
  const ModelDescription kept = Model::describe(options.out);
  CHECK(kept.members.size() > 1);
  CHECK(kept.members.size() == train(shop.source, options).description().members.size());
}

TEST_CASE("after folds the best trial is trained on all the rows") {
  ShopSweep shop({"lr=0.0001,0.02"});
  shop.options.folds = 3;
  const Trial best = shop.run().at(0);
  CHECK(best.scores.size() == 3);
  CHECK(score_text(best).find(" ± 0.") != std::string::npos);
  const ModelDescription model = Model::describe(shop.options.train.out);
  CHECK(model.train_rows == 300);
  CHECK(model.options.lr == 0.02);
  CHECK(model.members.at(0).epochs == best.best_epoch);
}

}  // namespace
}  // namespace weft
