#include "weft/models/metrics.h"

#include <algorithm>
#include <cmath>

#include "weft/models/inference/ranked_scores.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

RankedScores& unshared(std::shared_ptr<RankedScores>& ranked) {
  if (ranked.use_count() != 1)
    ranked = std::make_shared<RankedScores>(ranked ? *ranked : RankedScores());
  return *ranked;
}

}  // namespace

std::vector<std::pair<std::string, double>> Metrics::named() const {
  std::vector<std::pair<std::string, double>> all;
  const auto add = [&](const char* name, const std::optional<double>& value) {
    if (value) all.emplace_back(name, *value);
  };
  add("loss", loss);
  add("auc", auc);
  add("log_loss", log_loss);
  add("accuracy", accuracy);
  add("rmse", rmse);
  add("mae", mae);
  add("pr_auc", pr_auc);
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

std::optional<double> Metrics::find(std::string_view name) const {
  for (const auto& [own, value] : named()) {
    if (own == name) return value;
  }
  return std::nullopt;
}

void MetricsAccumulator::add(std::span<const double> predictions, const Dataset& data) {
  if (data.rows == 0) return;
  require(data.targets.size() == data.rows && !predictions.empty() &&
              predictions.size() % data.rows == 0,
          "metrics: {} predictions and {} targets do not fit {} rows", predictions.size(),
          data.targets.size(), data.rows);
  const u64 width = predictions.size() / data.rows;
  RankedScores* const ranked = task_ == Task::binary ? &unshared(ranked_) : nullptr;
  for (u64 row = 0; row < data.rows; ++row) {
    const auto predicted = predictions.subspan(row * width, width);
    const float target = data.targets[row];
    const float weight = data.weights.empty() ? 1 : data.weights[row];
    weight_ += weight;
    if (task_ == Task::regression) {
      const double error = (predicted[0] - target) * target_scale_;
      loss_ += weight * error * error;
      absolute_error_ += weight * std::abs(error);
      continue;
    }
    require(target >= 0 && target < static_cast<float>(width), "metrics: row {} has class {} of {}",
            row, target, width);
    const auto label = static_cast<std::ptrdiff_t>(target);
    loss_ -= weight * std::log(std::max(predicted[label], kSmallestProbability));
    if (std::ranges::max_element(predicted) - predicted.begin() == label) correct_ += weight;
    if (ranked != nullptr) ranked->add(predicted.back(), weight, label == 1);
  }
  rows_ += data.rows;
}

std::optional<std::pair<double, double>> MetricsAccumulator::area_under_curve() {
  const auto areas = ranked_ ? unshared(ranked_).areas() : std::nullopt;
  return areas ? std::optional(std::pair(areas->roc, areas->precision_recall)) : std::nullopt;
}

Metrics MetricsAccumulator::finish() {
  Metrics metrics{.rows = rows_};
  if (weight_ <= 0) return metrics;
  if (task_ == Task::regression) {
    metrics.rmse = std::sqrt(loss_ / weight_);
    metrics.mae = absolute_error_ / weight_;
  } else {
    if (const auto areas = area_under_curve()) std::tie(metrics.auc, metrics.pr_auc) = *areas;
    metrics.log_loss = loss_ / weight_;
    metrics.accuracy = correct_ / weight_;
  }
  return metrics;
}

}  // namespace weft
