#include <cmath>

#include "weft/models/inference/scorer.h"
#include "weft/tests/support.h"

namespace weft::test {
namespace {

Metrics metrics_of(Task task, const std::vector<double>& predictions,
                   const std::vector<float>& targets, const std::vector<float>& weights = {}) {
  const u64 classes = task == Task::regression ? 0 : predictions.size() / targets.size();
  const Target target{.task = task, .classes = std::vector<std::string>(classes), .scale = 10};
  Scorer metrics(TargetObjective({target}), Scorer::Detail::full);
  metrics.add(predictions, {.rows = targets.size(), .targets = targets, .weights = weights});
  return metrics.finish();
}

}  // namespace

TEST_CASE("AUC is exact, counts ties as half, and follows sample weights") {
  const std::vector<double> predictions{0.9, 0.1, 0.4, 0.6, 0.4, 0.6, 0.2, 0.8};
  const Metrics plain = metrics_of(Task::binary, predictions, {0, 0, 1, 1});
  CHECK(plain.auc == 3.5 / 4);
  CHECK(plain.accuracy == 0.75);
  CHECK(plain.log_loss.value() == doctest::Approx(-std::log(0.9 * 0.4 * 0.6 * 0.8) / 4));
  CHECK(metrics_of(Task::binary, predictions, {0, 0, 1, 1}, {1, 3, 1, 1}).auc == 6.5 / 8);
  CHECK(!metrics_of(Task::binary, predictions, {1, 1, 1, 1}).auc);
  CHECK(metrics_of(Task::binary, {.1, .9, .2, .8, .4, .6, .4, .6, .9, .1}, {1, 0, 1, 0, 1})
            .pr_auc.value() == doctest::Approx((1 + 2.0 / 4 + 3.0 / 5) / 3));
}

TEST_CASE("multiclass and regression metrics") {
  const Metrics classes = metrics_of(Task::multiclass, {0.5, 0.3, 0.2, 0.1, 0.2, 0.7}, {1, 2});
  CHECK(classes.accuracy == 0.5);
  CHECK(classes.log_loss.value() == doctest::Approx(-std::log(0.3 * 0.7) / 2));
  const Metrics errors = metrics_of(Task::regression, {1, 2}, {4, -2});
  CHECK(errors.rmse.value() == doctest::Approx(10 * std::sqrt(12.5)));
  CHECK(errors.mae.value() == doctest::Approx(35));
}

}  // namespace weft::test
