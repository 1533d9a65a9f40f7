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

Scorer::Part::Part(const TargetObjective::Head& head, Sorted& sorted)
    : head(&head),
      sorted(&sorted),
      series((head.target.task == Task::regression ? sorted.values : sorted.scores).add_series()),
      covered(head.target.loss.kind == Loss::Kind::quantile ? head.predictions : 0) {}

void Scorer::Part::add_class(std::span<const double> probabilities, float label, float row_weight,
                             const double* class_weights) {
  if (!(label >= 0 && label < static_cast<float>(probabilities.size())))
    fail(ErrorCode::invalid_argument, "metrics: a row has class {} of {}", label,
         probabilities.size());
  const auto index = static_cast<std::ptrdiff_t>(label);
  const double surprise = -std::log(std::max(probabilities[index], kSmallestProbability));
  judged += row_weight;
  standard_loss += row_weight * surprise;
  loss += row_weight * (class_weights != nullptr ? class_weights[index] : 1) * surprise;
  if (std::ranges::max_element(probabilities) - probabilities.begin() == index)
    correct += row_weight;
  if (head->target.task == Task::multiclass) return;
  const bool is_number = !std::isnan(probabilities[1]);
  ranked[index] += is_number ? row_weight : NAN;
  if (is_number) sorted->scores.add(series, probabilities[1], row_weight, index == 1);
}

void Scorer::Part::add_label(u64 label, double probability, float value, float row_weight) {
  const std::vector<double>& weights = head->target.class_weights;
  add_class(std::array{1 - probability, probability}, value, row_weight,
            weights.empty() ? nullptr : &weights[2 * label]);
}

void Scorer::Part::add(std::span<const double> predicted, float value, float row_weight) {
  const Target& target = head->target;
  if (target.task != Task::regression) {
    return add_class(predicted, value, row_weight,
                     target.class_weights.empty() ? nullptr : target.class_weights.data());
  }
  for (u64 index = 0; index < predicted.size(); ++index) {
    loss += row_weight * value_loss(target, index, predicted[index], value);
    const double error = target.log_unit > 0
                             ? target.value_of(predicted[index]) - target.value_of(value)
                             : (predicted[index] - value) * target.scale;
    if (target.log_unit > 0) loss_without_log += row_weight * value_loss(target, index, error, 0);
    if (!covered.empty() && value <= static_cast<float>(predicted[index]))
      covered[index] += row_weight;
    // Of quantiles, only the median is meant to be near.
    if (!covered.empty() && target.loss.parameters[index] != 0.5) continue;
    judged += row_weight;
    standard_loss += row_weight * error * error;
    absolute_error += row_weight * std::abs(error);
  }
}

Scorer::Part Scorer::Part::baseline(Sorted& scratch) {
  Part constant(*head, scratch);
  constant.rows = rows;
  constant.weight = weight;
  const Target& target = head->target;
  if (weight <= 0) return constant;
  if (target.task == Task::regression) {
    ValueCounts values;
    sorted->values.for_each_rising(series, [&](const SortedSeries::Entry& entry) {
      values.add(static_cast<float>(entry.value), entry.weight);
    });
    const Counts counts = values.rising();
    const std::vector<double> best = best_values(target, counts, weight);
    for (const auto& [value, share] : counts)
      constant.add(best, static_cast<float>(value), static_cast<float>(share));
    return constant;
  }
  const Counts counts = classes.rising();
  if (target.task == Task::multiclass) {
    // Row by row, the work would grow with the square of the classes.
    constant.judged = weight;
    for (const auto& [value, share] : counts) {
      const double own = -share * std::log(share / weight);
      const auto index = static_cast<u64>(value);
      constant.standard_loss += own;
      constant.loss += own * (target.class_weights.empty() ? 1 : target.class_weights[index]);
      constant.correct = std::max(constant.correct, share);
    }
    return constant;
  }
  std::vector<double> positives(target.width());
  for (const auto& [label, share] : counts) positives[static_cast<u64>(label)] = share;
  for (u64 label = 0; label < positives.size(); ++label) {
    const double rate = std::min(positives[label] / weight, 1.0);
    if (rate < 1) constant.add_label(label, rate, 0, static_cast<float>(weight - positives[label]));
    if (rate > 0) constant.add_label(label, rate, 1, static_cast<float>(positives[label]));
  }
  return constant;
}

/// The area under the ROC curve, and the precision at each positive row's score, averaged.
void Scorer::Part::add_areas(Metrics& metrics) const {
  if (!(ranked[0] > 0 && ranked[1] > 0)) return;
  std::array<double, 2> below{};
  std::array<double, 2> tied{};
  double tied_score = 0;
  double ordered_pairs = 0;
  double precisions = 0;
  const auto end_tie = [&] {
    if (tied[1] > 0) {
      const double found = std::max(ranked[1] - below[1], tied[1]);
      precisions += tied[1] * found / (found + std::max(ranked[0] - below[0], 0.0));
    }
    ordered_pairs += tied[1] * (below[0] + tied[0] / 2);
    below = {below[0] + tied[0], below[1] + tied[1]};
    tied = {};
  };
  sorted->scores.for_each_rising(series, [&](const SortedSeries::Entry& entry) {
    if (std::exchange(tied_score, entry.value) != entry.value) end_tie();
    tied[entry.is_positive] += entry.weight;
  });
  end_tie();
  metrics.auc = ordered_pairs / (below[0] * below[1]);
  metrics.pr_auc = precisions / below[1];
}

Metrics Scorer::Part::finish(Detail detail, bool is_alone) const {
  Metrics metrics{.rows = rows};
  if (weight <= 0) return metrics;
  if (head->target.task != Task::regression) {
    add_areas(metrics);
    metrics.log_loss = standard_loss / judged;
    metrics.accuracy = correct / judged;
  } else if (judged > 0) {
    metrics.rmse = std::sqrt(standard_loss / judged);
    metrics.mae = absolute_error / judged;
  }
  if (detail == Detail::brief) metrics.pr_auc.reset();
  const std::string name = metric_of_loss(head->target);
  const double in_units = head->target.log_unit > 0
                              ? loss_without_log / weight / static_cast<double>(head->outputs)
                              : loss / weight * head->loss_unit();
  if (!name.empty() && (detail == Detail::full || !is_alone))
    metrics.others.emplace_back(name, in_units);
  for (u64 index = 0; detail == Detail::full && index < covered.size(); ++index) {
    metrics.others.emplace_back(fmt::format("coverage_{}", head->target.loss.parameters[index]),
                                covered[index] / weight);
  }
  return metrics;
}

Scorer::Scorer(TargetObjective objective, Detail detail)
    : Scorer(std::move(objective), detail, std::make_shared<Sorted>()) {}

Scorer::Scorer(TargetObjective objective, Detail detail, std::shared_ptr<Sorted> sorted)
    : objective_(std::move(objective)), detail_(detail), sorted_(std::move(sorted)) {
  for (const TargetObjective::Head& head : objective_.heads()) parts_.emplace_back(head, *sorted_);
}

void Scorer::add(std::span<const double> predictions, const Dataset& rows) {
  const TargetObjective::Head& last = objective_.heads().back();
  require(predictions.size() == rows.rows * objective_.prediction_width() &&
              rows.targets.size() == rows.rows * (last.first_value + last.target.width()),
          "metrics: {} predictions and {} targets do not fit {} rows", predictions.size(),
          rows.targets.size(), rows.rows);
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
    const Task task = part.head->target.task;
    for (u64 label = 0; label < part.head->target.width(); ++label) {
      if (task == Task::multilabel) {
        part.add_label(label, predicted[label], values[label], weight);
      } else {
        part.add(predicted, *values, weight);
      }
      if (detail_ == Detail::brief) continue;
      if (task == Task::regression) {
        sorted_->values.add(part.series, *values, weight);
      } else if (task == Task::multiclass) {
        part.classes.add(*values, weight);
      } else if (values[label] == 1) {
        part.classes.add(static_cast<float>(label), weight);
      }
    }
  }
}

Metrics Scorer::combine(const std::vector<Part>& parts) const {
  Metrics all{.rows = rows_};
  double loss = 0;
  for (const Part& part : parts) {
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

Metrics Scorer::baseline() {
  Sorted scratch;
  std::vector<Part> constants;
  constants.reserve(parts_.size());
  for (Part& part : parts_) constants.push_back(part.baseline(scratch));
  return combine(constants);
}

}  // namespace weft
