// Ranking through the host code.
#include "weft/models/recommender.h"
#include "weft/runtime/registry.h"
#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "steps of ranking are graphs, and follow the CPU in fp32 and in fp16") {
  std::string log = "user,item\n";
  for (int user = 0; user < 24; ++user) {
    for (int choice = 0; choice <= user % 4; ++choice)
      log += fmt::format("{},{}\n", user, (user + 5 * choice) % 17);
  }
  const TempDir folder;
  const Source source{.paths = {folder.write("log.csv", log)}};
  TrainOptions options;
  options.merge_json(R"({"task": "ranking", "user": "user", "item": "item", "validation": 0,
      "embedding-size": 8, "batch-size": 8, "epochs": 4, "optimizer": "sgd"})");
  const auto vectors_on = [&](std::shared_ptr<Device> device) {
    return Recommender::train(source, options, {}, std::move(device)).embeddings("user").values;
  };
  const std::vector<float> expected = vectors_on(open_device("cpu"));
  for (const auto& [precision, within] :
       {std::pair(Precision::fp32, 1e-4), {Precision::fp16, 2e-2}}) {
    gpus.counts = {};
    const std::vector<float> found = vectors_on(open({.precision = precision}));
    // Each of the three batches runs plainly once.
    CHECK(gpus.counts.replays == 3 * 3);
    for (std::size_t i = 0; i < expected.size(); ++i)
      CHECK(std::abs(found.at(i) - expected[i]) < within);
  }
}

}  // namespace weft::test
