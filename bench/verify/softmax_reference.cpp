#include "weft/bench/verify/softmax_reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <valarray>

namespace weft::bench {
namespace {

using Vector = std::valarray<double>;

double dot_of(const Vector& a, const Vector& b) {
  return std::inner_product(std::begin(a), std::end(a), std::begin(b), 0.0);
}

Vector row_of(const Matrix& matrix, u64 row) {
  return {&matrix.values[row * matrix.columns], matrix.columns};
}

Vector unit_of(const Vector& x) { return x / std::sqrt(dot_of(x, x)); }

/// From the gradient of unit_of(x) to that of x.
Vector through_unit(const Vector& x, const Vector& gradient) {
  const Vector unit = unit_of(x);
  return (gradient - dot_of(unit, gradient) * unit) / std::sqrt(dot_of(x, x));
}

}  // namespace

StepLoss reference_softmax(const SoftmaxStep& step, Reference& users, Reference& items) {
  const Matrix& user_outputs = users.forward();
  const Matrix& item_outputs = items.forward();
  const u64 negatives = step.negative_weights.size();
  const double sharpness = 1.0 / step.settings.temperature;
  const Vector zero(0.0, item_outputs.columns);
  std::vector<Vector> units;
  units.reserve(item_outputs.rows);
  for (u64 row = 0; row < item_outputs.rows; ++row)
    units.push_back(unit_of(row_of(item_outputs, row)));
  std::vector<Vector> unit_gradients(units.size(), zero);
  const auto set_gradient = [&](Reference& tower, u64 row, const Vector& gradient) {
    for (u64 j = 0; j < gradient.size(); ++j)
      tower.output_gradient()(row, j) = step.gradient_scale * gradient[j];
  };

  StepLoss loss;
  for (u64 user = 0; user < step.user_rows.size(); ++user) {
    std::vector<u64> chosen;
    for (const u32 item : step.histories.items_of(step.user_rows[user] - 1)) {
      chosen.push_back(
          std::lower_bound(step.item_rows.begin() + negatives, step.item_rows.end(), item + 1) -
          step.item_rows.begin());
    }
    const auto count = static_cast<double>(chosen.size());
    const double share = kHistoryGain / std::sqrt(count);
    const double weight = std::pow(count, -kHeavyUserDiscount);
    Vector pooled = row_of(user_outputs, user);
    for (const u64 item : chosen) pooled += share * units[item];

    const Vector direction = unit_of(pooled);
    Vector terms(negatives);
    for (u64 j = 0; j < negatives; ++j)
      terms[j] = step.negative_weights[j] * std::exp(sharpness * dot_of(direction, units[j]));
    const double pull = count * weight * step.settings.denominator_weight;
    loss.total += pull * std::log(terms.sum() / static_cast<double>(negatives));
    loss.weight += count * weight;
    terms *= pull * sharpness / terms.sum();
    Vector direction_gradient = zero;
    for (u64 j = 0; j < negatives; ++j) {
      direction_gradient += terms[j] * units[j];
      unit_gradients[j] += terms[j] * direction;
    }
    Vector gradient = through_unit(pooled, direction_gradient);

    for (const u64 item : chosen) {
      const Vector without = pooled - share * units[item];
      if (dot_of(without, without) <= kLeastRemainder * dot_of(pooled, pooled)) continue;
      loss.total -= weight * sharpness * dot_of(unit_of(without), units[item]);
      const Vector slope = through_unit(without, -weight * sharpness * units[item]);
      gradient += slope;
      unit_gradients[item] -= weight * sharpness * unit_of(without) + share * slope;
    }
    for (const u64 item : chosen) unit_gradients[item] += share * gradient;
    set_gradient(users, user, gradient);
  }
  for (u64 row = 0; row < units.size(); ++row)
    set_gradient(items, row, through_unit(row_of(item_outputs, row), unit_gradients[row]));
  return loss;
}

}  // namespace weft::bench
