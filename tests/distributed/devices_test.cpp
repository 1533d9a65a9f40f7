// Several devices in one process. They are CPUs with one thread each, so that this also runs under
// ThreadSanitizer.
#include "weft/models/distributed/device_group.h"
#include "weft/models/recommender.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

std::shared_ptr<Device> cpus(u32 count, bool portable_kernels = false) {
  const auto open = [=] { return open_device("cpu", {1, Precision::fp32, portable_kernels}); };
  std::shared_ptr<Device> first = open();
  first->partners.assign(count - 1, open);
  return first;
}

/// Its users are too many for each device to have them all, and its items are not.
struct Visits {
  Visits() {
    std::string text = "user,item,price,bought\n";
    const Random draws(1);
    for (u64 row = 0; row < 1500; ++row) {
      const u64 user = row % 300;
      const u64 item = (user + draws.bits(2 * row) % 7) % 30;
      const float price = draws.uniform(2 * row + 1);
      text += fmt::format("u{},i{},{:.2f},{}\n", user, item, price,
                          (user % 2 + item % 3) * 0.4 > price);
    }
    source.paths = {folder.write("visits.csv", text)};
  }

  static TrainOptions options(const std::string& json = "{}") {
    TrainOptions options;
    options.merge_json(R"({"target": "bought", "hidden": 8, "embedding-size": 4, "batch-size": 100,
                           "epochs": 3, "ensemble": 1, "refit": false, "auto-cross": 0,
                           "statistics": "none", "min-count": 1, "optimizer": "sgd", "lr": 0.3})");
    options.merge_json(json);
    return options;
  }

  TempDir folder;
  Source source;
};

}  // namespace

TEST_CASE("2 and 3 devices follow one device's loss over 100 steps, and repeat to the bit") {
  const ToyTask toy(Task::binary, 601, /*shared_table=*/true, /*height=*/24);
  const Network network = toy.network("wide-deep", 0.1F);
  LearnerSettings settings = toy.settings(OptimizerKind::adam, 25);
  settings.optimizer.clip_norm = 0.3F;
  const QueuedRun alone(*cpus(1), network, toy.data, settings, 100);
  for (const u32 count : {2, 3}) {
    // The dialect's kernels plan many steps at once.
    DeviceGroup group(with_partners(cpus(count, /*portable_kernels=*/count == 3)));
    const QueuedRun together(group, network, toy.data, settings, 100);
    for (u64 step = 0; step < 100; ++step)
      REQUIRE(together.losses[step] == doctest::Approx(alone.losses[step]).epsilon(1e-4).scale(0));
    const auto near = [](float a, float b) { return std::abs(a - b) < 1e-3; };
    CHECK(std::ranges::equal(together.weights, alone.weights, near));
    CHECK((QueuedRun(group, network, toy.data, settings, 100, {.steps_between_waits = 7}) ==
           together));
  }
}

TEST_CASE_FIXTURE(Visits, "partners return and save the whole model that one device trains") {
  TrainOptions run = options(R"({"ensemble": 2, "refit": true, "average": 1})");
  const std::vector<double> alone = train(source, run, {}, cpus(1)).predict(source);
  run.out = folder.path("m");
  const std::vector<double> together = train(source, run, {}, cpus(3)).predict(source);
  CHECK(largest_difference(together, alone) < 1e-3);
  CHECK(Model::load(run.out, cpus(1)).predict(source) == together);
}

TEST_CASE_FIXTURE(Visits, "partners make a warm start, and end where the caller has had enough") {
  train(source, options(R"({"out": ")" + folder.path("first") + "\"}"), {}, cpus(1));
  TrainOptions run;
  run.merge_json(R"({"epochs": 9, "refit": false})");
  run.from = folder.path("first");
  const auto predictions_on = [&](u32 count) {
    int epochs = 0;
    const Model model = train(source, run, {.enough = [&] { return ++epochs == 2; }}, cpus(count));
    CHECK(model.description().members[0].epochs == 2);
    return model.predict(source);
  };
  CHECK(largest_difference(predictions_on(2), predictions_on(1)) < 1e-3);
}

TEST_CASE_FIXTURE(Visits, "a stopped run resumes on any number of devices") {
  TrainOptions run = options();
  const std::vector<double> whole = train(source, run, {}, cpus(1)).predict(source);
  run.out = folder.path("m");
  const TrainHooks stops{.progress = [](const TrainProgress& now) { return !now.finished; }};
  CHECK_FAILS_WITH(train(source, run, stops, cpus(3)), "--resume " + run.out + ".checkpoint");
  run.resume = run.out + ".checkpoint";
  CHECK_FAILS_WITH(train(source, run, stops, cpus(1)), "stopped after step 28");
  CHECK(largest_difference(train(source, run, {}, cpus(2)).predict(source), whole) < 1e-3);
}

TEST_CASE_FIXTURE(Visits, "partners train a recommender, and keep its whole towers") {
  std::string ages = "user,age\n";
  for (int user = 0; user < 300; ++user) ages += fmt::format("u{},{}.5\n", user, user % 50);
  TrainOptions run;
  run.merge_json(R"({"task": "ranking", "user": "user", "item": "item", "dropout": 0, "epochs": 2,
                     "id-dropout": 0, "optimizer": "sgd", "lr": 0.1, "temperature": 0.5,
                     "embedding-size": 4, "batch-size": 64, "refit": false})");
  run.ranking.users = folder.write("users.csv", ages);
  const auto scores_on = [&](u32 count) {
    run.out = folder.path("first");
    run.from.clear();
    Recommender::train(source, run, {}, cpus(count)).save(folder.path("returned"));
    // A warm start reads the towers.
    run.out.clear();
    run.from = folder.path("returned");
    std::vector<double> scores;
    Recommender::train(source, run, {}, cpus(1))
        .recommend(std::vector<Query>{{"u7"}, {"u298"}}, {}, [&](u64, auto list) {
          for (const Recommendation& each : list) scores.push_back(each.score);
        });
    return scores;
  };
  CHECK(largest_difference(scores_on(2), scores_on(1)) < 1e-3);
}

TEST_CASE("an error on one device ends the others' waiting, and is the one that is thrown") {
  for (const u32 failing : {0, 2}) {
    DeviceGroup devices(with_partners(cpus(3)));
    const auto work = [&](ProcessGroup& group) {
      for (int round = 0;; ++round) {
        if (group.roles().rank == failing && round == 5) throw Error(ErrorCode::device, "it burnt");
        group.least(round);
        group.any(false);
      }
    };
    CHECK_FAILS_WITH(devices.run(work), "on cpu:0: it burnt");
  }
}

TEST_CASE("a list of devices is checked") {
  CHECK(open_device("cpu:all")->partners.empty());
  CHECK_FAILS_WITH(open_device("cpu, CPU:0"), "names cpu:0 twice");
  CHECK_FAILS_WITH(open_device("cpu:0,1"), "there is no device cpu:1");
  CHECK_FAILS_WITH(open_device("cpu,"), "unknown backend ''");
}

}  // namespace weft::test
