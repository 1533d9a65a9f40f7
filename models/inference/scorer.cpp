#include "weft/models/inference/scorer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weft/support/fail.h"

namespace weft {
namespace {

using Counts = std::span<const ValueCounts::Count>;

/// What the loss op makes of one prediction, on the standardised scale.
double value_loss(const Target& target, u64 index, double predicted, double value) {
  const std::vector<double>& parameters = target.loss.parameters;
  const double error = predicted - value;
  const double mean = std::max(predicted, 1e-300);
  switch (target.loss.kind) {
    case Loss::Kind::poisson:
      return 2 * ((value > 0 ? value * std::log(value / mean) : 0) + error);
    case Loss::Kind::tweedie: {
      const double upper = 2 - parameters[0];
      return 2 *
             ((std::pow(value, upper) / upper - value * std::pow(mean, upper - 1)) / (upper - 1) +
              std::pow(mean, upper) / upper);
    }
    case Loss::Kind::mae:
      return std::abs(error);
    case Loss::Kind::huber: {
      const double threshold = parameters[0] / target.scale;
      const double slope = std::clamp(error, -threshold, threshold);
      return slope * (error - slope / 2);
    }
    case Loss::Kind::quantile:
      return std::max((1 - parameters[index]) * error, -parameters[index] * error);
    default:
      return error * error;
  }
}

double quantile_of(Counts counts, double total, double share) {
  double below = 0;
  for (const auto& [value, weight] : counts) {
    if ((below += weight) >= share * total) return value;
  }
  return counts.back().value;
}

/// With a finite threshold, values farther than that from `centre` count for less.
double mean_of(Counts counts, double centre, double threshold) {
  double sum = 0;
  double total = 0;
  for (const auto& [value, weight] : counts) {
    const double damped = weight / std::max(std::abs(value - centre) / threshold, 1.0);
    sum += damped * value;
    total += damped;
  }
  return sum / total;
}

std::vector<double> best_values(const Target& target, Counts counts, double total) {
  std::vector<double> best = target.loss.parameters;
  if (target.loss.kind == Loss::Kind::quantile) {
    for (double& value : best) value = quantile_of(counts, total, value);
    return best;
  }
  const bool is_huber = target.loss.kind == Loss::Kind::huber;
  if (!is_huber && target.loss.kind != Loss::Kind::mae) return {mean_of(counts, 0, INFINITY)};
  double centre = quantile_of(counts, total, 0.5);
  for (int round = 0; is_huber && round < 50; ++round)
    centre = mean_of(counts, centre, target.loss.parameters[0] / target.scale);
  return {centre};
}

const char* metric_of_loss(const Target& target) {
  constexpr std::array kNames{"", "poisson_deviance", "tweedie_deviance", "", "huber", "pinball"};
  if (!target.class_weights.empty()) return "weighted_log_loss";
  return kNames.at(static_cast<std::size_t>(target.loss.kind));
}

}  // namespace

Scorer::Part::Part(const TargetObjective::Head& head)
    : head(&head),
      common(head.target.task == Task::multilabel ? Task::binary : head.target.task,
             head.target.scale),
      covered(head.target.loss.kind == Loss::Kind::quantile ? head.predictions : 0) {}

void Scorer::Part::add_class(std::span<const double> probabilities, float label, float weight,
                             const double* class_weights) {
  common.add(probabilities, {.rows = 1, .targets = {&label, 1}, .weights = {&weight, 1}});
  const auto index = static_cast<u64>(label);
  loss -= weight * (class_weights != nullptr ? class_weights[index] : 1) *
          std::log(std::max(probabilities[index], kSmallestProbability));
}

void Scorer::Part::add_label(u64 label, double probability, float value, float weight) {
  const std::vector<double>& weights = head->target.class_weights;
  add_class(std::array{1 - probability, probability}, value, weight,
            weights.empty() ? nullptr : &weights[2 * label]);
}

void Scorer::Part::add(std::span<const double> predicted, float value, float weight) {
  const Target& target = head->target;
  if (target.task != Task::regression) {
    return add_class(predicted, value, weight,
                     target.class_weights.empty() ? nullptr : target.class_weights.data());
  }
  for (u64 index = 0; index < predicted.size(); ++index) {
    loss += weight * value_loss(target, index, predicted[index], value);
    if (!covered.empty() && value <= static_cast<float>(predicted[index])) covered[index] += weight;
    // Of quantiles, only the median is meant to be near.
    if (covered.empty() || target.loss.parameters[index] == 0.5) {
      common.add(predicted.subspan(index, 1),
                 {.rows = 1, .targets = {&value, 1}, .weights = {&weight, 1}});
    }
  }
}

Scorer::Part Scorer::Part::of_constant() {
  Part constant(*head);
  constant.rows = rows;
  constant.weight = weight;
  const Target& target = head->target;
  const Counts counts = values.rising();
  if (counts.empty()) return constant;
  if (target.task == Task::regression) {
    const std::vector<double> best = best_values(target, counts, weight);
    for (const auto& [value, share] : counts)
      constant.add(best, static_cast<float>(value), static_cast<float>(share));
    return constant;
  }
  std::vector<double> rates(target.width());
  for (const auto& [value, share] : counts) {
    const auto index = static_cast<u64>(value);
    if (target.task != Task::multiclass && index % 2 == 1) rates[index / 2] = share / weight;
  }
  if (target.task == Task::multiclass) constant.known = {.log_loss = 0.0, .accuracy = 0.0};
  for (const auto& [value, share] : counts) {
    const auto index = static_cast<u64>(value);
    const double rate = share / weight;
    if (!constant.known) {
      constant.add_label(index / 2, rates[index / 2], static_cast<float>(index % 2),
                         static_cast<float>(share));
      continue;
    }
    // Row by row, the work would grow with the square of the classes.
    Metrics& known = *constant.known;
    known.log_loss = known.log_loss.value_or(0) - rate * std::log(rate);
    known.accuracy = std::max(known.accuracy.value_or(0), rate);
    constant.loss -=
        share * std::log(rate) * (target.class_weights.empty() ? 1 : target.class_weights[index]);
  }
  return constant;
}

Metrics Scorer::Part::finish(Detail detail, bool is_alone) {
  Metrics metrics = known ? *known : common.finish();
  metrics.rows = rows;
  if (detail == Detail::brief) metrics.pr_auc.reset();
  if (weight <= 0) return metrics;
  const std::string name = metric_of_loss(head->target);
  if (!name.empty() && (detail == Detail::full || !is_alone))
    metrics.others.emplace_back(name, loss / weight * head->loss_unit());
  for (u64 index = 0; detail == Detail::full && index < covered.size(); ++index) {
    metrics.others.emplace_back(fmt::format("coverage_{}", head->target.loss.parameters[index]),
                                covered[index] / weight);
  }
  return metrics;
}

Scorer::Scorer(TargetObjective objective, Detail detail)
    : objective_(std::move(objective)), detail_(detail) {
  for (const TargetObjective::Head& head : objective_.heads()) parts_.emplace_back(head);
}

void Scorer::add(std::span<const double> predictions, const Dataset& rows) {
  const TargetObjective::Head& last = objective_.heads().back();
  require(predictions.size() == rows.rows * objective_.prediction_width() &&
              rows.targets.size() == rows.rows * (last.first_value + last.target.width()),
          "metrics: {} predictions and {} targets do not fit {} rows", predictions.size(),
          rows.targets.size(), rows.rows);
  if (detail_ == Detail::brief && objective_.is_plain()) {
    parts_[0].common.add(predictions, rows);
    parts_[0].rows = rows_ += rows.rows;
    return;
  }
  for (u64 row = 0; row < rows.rows; ++row) add_row(predictions, rows, row);
}

void Scorer::add_row(std::span<const double> predictions, const Dataset& rows, u64 row) {
  const u64 width = objective_.prediction_width();
  const float* const targets = &rows.targets[row * (rows.targets.size() / rows.rows)];
  const float weight = rows.weights.empty() ? 1 : rows.weights[row];
  ++rows_;
  weight_ += weight;
  for (Part& part : parts_) {
    const float* const values = targets + part.head->first_value;
    if (std::isnan(*values)) continue;
    ++part.rows;
    part.weight += weight;
    const auto predicted = part.head->predictions_in(predictions.subspan(row * width, width));
    if (part.head->target.task != Task::multilabel) {
      part.add(predicted, *values, weight);
      if (detail_ == Detail::full) part.values.add(*values, weight);
      continue;
    }
    for (u64 label = 0; label < predicted.size(); ++label) {
      part.add_label(label, predicted[label], values[label], weight);
      if (detail_ == Detail::full)
        part.values.add(static_cast<float>(2 * label) + values[label], weight);
    }
  }
}

Metrics Scorer::combine(std::vector<Part>& parts) const {
  Metrics all{.rows = rows_};
  double loss = 0;
  for (Part& part : parts) {
    Metrics own = part.finish(detail_, parts.size() == 1);
    loss += part.loss;
    if (parts.size() == 1) {
      all = std::move(own);
      continue;
    }
    const std::string prefix = part.head->target.name + ".";
    if (detail_ == Detail::full) all.others.emplace_back(prefix + "rows", own.rows);
    for (const auto& [name, value] : own.named()) all.others.emplace_back(prefix + name, value);
  }
  if (!objective_.is_plain() && weight_ > 0)
    all.loss = objective_.loss_in_target_units(loss / weight_);
  return all;
}

Metrics Scorer::finish() { return combine(parts_); }

Metrics Scorer::baseline() {
  std::vector<Part> constants;
  constants.reserve(parts_.size());
  for (Part& part : parts_) constants.push_back(part.of_constant());
  return combine(constants);
}

}  // namespace weft
