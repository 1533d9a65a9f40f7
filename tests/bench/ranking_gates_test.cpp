// What a step of ranking asks of a GPU. docs/gpu.md lists the counts.
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/ranking/two_towers.h"
#include "weft/tests/bench/counting_device.h"
#include "weft/tests/support.h"

TEST_CASE("a step of ranking keeps its rows and negatives on the card, and never waits") {
  using namespace weft;
  constexpr int kUsers = 2048;
  constexpr int kItems = 1000;
  std::string log = "user,item\n";
  for (int user = 0; user < kUsers; ++user) {
    for (int choice = 0; choice < 10; ++choice)
      log += fmt::format("{},{}\n", user, (user + choice * choice * 7) % kItems);
  }
  std::string genres = "item,genres\n";
  for (int item = 0; item < kItems; ++item)
    genres += fmt::format("{},a{}|b{}\n", item, item % 5, item % 7);
  const test::TempDir folder;
  TrainOptions options;
  options.ranking = {.user = "user", .item = "item"};
  u64 most_launches = 0;
  SUBCASE("of ids alone") { most_launches = 10; }
  SUBCASE("with a side file of lists") {
    options.ranking.items = folder.write("items.csv", genres);
    most_launches = 12;
  }
  const RankingData data = load_ranking_data({.log = {{folder.write("log.csv", log)}}}, options,
                                             nullptr, *make_threads());
  test::CountingDevice device;
  const TwoTowers job(data, with_ranking_defaults(options, data),
                      {std::shared_ptr<Device>(), &device});
  const TrainPlan& plan = job.plan();
  Learner learner(device, plan.network, Weights(device, plan.network), {}, job.samples(false),
                  plan.trainer.learner);
  const u64 steps = learner.steps_in_epoch();
  for (u64 step = 0; step < 2 * steps; ++step) {
    if (step == steps) device.counts = {};
    learner.step_in_order(step);
  }
  CHECK(device.counts.launches.size() <= most_launches * steps);
  CHECK(device.counts.uploaded_bytes == steps * (2 * 64 + 8));
  CHECK(device.counts.waits == 0);
}
