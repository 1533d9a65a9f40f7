#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// The factor on the learning rate in each of six steps, read from the weights. With SGD on all
/// rows at once and a tiny rate the gradient hardly changes, so a step is as long as its factor.
std::vector<double> rate_factors(const std::string& json) {
  const Shop shop(64);
  const auto weights_after = [&](u64 steps, const std::string& more) {
    TrainOptions options = shop_options(R"({"model": "linear", "optimizer": "sgd", "lr": 1e-4,
        "batch-size": 64, "epochs": 6, "validation": 0, "average": 0, "dropout": 0, "ensemble": 1})");
    options.merge_json(more);
    options.max_steps = steps;
    return train(shop.source, options).matrix("wide.item");
  };
  const auto distance = [](const std::vector<float>& from, const std::vector<float>& to) {
    return largest_difference({from.begin(), from.end()}, {to.begin(), to.end()});
  };
  const std::vector<float> start = weights_after(1, R"({"lr": 1e-30})");
  const double whole_step = distance(start, weights_after(1, "{}"));
  REQUIRE(whole_step > 0);
  std::vector<double> factors;
  std::vector<float> before = start;
  for (u64 steps = 1; steps <= 6; ++steps) {
    const std::vector<float> after = weights_after(steps, json);
    factors.push_back(distance(before, after) / whole_step);
    before = after;
  }
  return factors;
}

}  // namespace

TEST_CASE("schedules and warm-up scale each step by the textbook's factor") {
  const std::vector<std::pair<std::string, std::vector<double>>> cases{
      {"{}", {1, 1, 1, 1, 1, 1}},
      {R"({"schedule": "linear"})", {1, 5 / 6.0, 4 / 6.0, 3 / 6.0, 2 / 6.0, 1 / 6.0}},
      // The squared cosines of 0, 15, 30, 45, 60 and 75 degrees.
      {R"({"schedule": "cosine"})", {1, 0.9330, 0.75, 0.5, 0.25, 0.0670}},
      {R"({"warmup": 3})", {0.25, 0.5, 0.75, 1, 1, 1}},
      {R"({"schedule": "cosine", "warmup": 3})", {0.25, 0.4665, 0.5625, 0.5, 0.25, 0.0670}},
      {R"({"schedule": "linear", "warmup": 9})", {0.1, 1 / 6.0, 0.2, 0.2, 1 / 6.0, 0.1}}};
  for (const auto& each : cases) {
    INFO(each.first);
    CHECK(largest_difference(rate_factors(each.first), each.second) < 2e-3);
  }
}

}  // namespace weft::test
