#include "weft/models/tuning/additive_fit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "weft/runtime/random.h"
#include "weft/support/interrupt.h"

namespace weft {

Grouping crossed(const Grouping& a, const Grouping& b) {
  const u64 rows = a.group_of.size();
  const u64 most = std::bit_ceil(2 * rows);
  Grouping both{std::vector<u32>(rows), std::min(a.groups * b.groups, most)};
  const bool exact = a.groups * b.groups <= most;
  for (u64 row = 0; row < rows; ++row) {
    const u64 key = a.group_of[row] * b.groups + b.group_of[row];
    both.group_of[row] = static_cast<u32>(exact ? key : mix64(key) & (most - 1));
  }
  return both;
}

AdditiveFit::AdditiveFit(std::vector<float> targets, std::vector<float> weights,
                         std::vector<u32> blocks, bool logistic)
    : targets_(std::move(targets)),
      weights_(std::move(weights)),
      blocks_(std::move(blocks)),
      logistic_(logistic),
      slopes_(targets_.size()) {
  const double mean = (std::accumulate(targets_.begin(), targets_.end(), 0.0) + 0.5) /
                      static_cast<double>(targets_.size() + 1);
  scores_.assign(targets_.size(),
                 static_cast<float>(logistic ? std::log(mean / (1 - mean)) : mean));
  linearize();
}

void AdditiveFit::add(const Grouping& grouping) {
  terms_.push_back({&grouping, std::vector<float>(grouping.groups)});
}

void AdditiveFit::refit(u64 passes) {
  for (u64 pass = 0; pass < passes; ++pass) {
    for (auto term = terms_.rbegin(); term != terms_.rend(); ++term) step(*term);
    linearize();
  }
}

double AdditiveFit::curvature() const {
  double total = 0;
  for (const Slope& slope : slopes_) total += slope.curvature;
  return total;
}

double AdditiveFit::evidence_for(const Grouping& grouping) const {
  InterruptScope::check();
  struct Sums {
    float residual = 0;
    float curvature = 0;
    float squares = 0;  ///< Of each block's residual.
    float in_block = 0;
    u32 block = 0;
    u32 blocks = 0;
  };
  std::vector<Sums> all(grouping.groups);
  for (u32 row = 0; row < slopes_.size(); ++row) {
    const auto [residual, curvature] = slopes_[row];
    Sums& sums = all[grouping.group_of[row]];
    const u32 block = blocks_.empty() ? row : blocks_[row];
    const bool is_new = sums.blocks == 0 || block != sums.block;
    const float before = is_new ? 0 : sums.in_block;
    sums = {sums.residual + residual,
            sums.curvature + curvature,
            sums.squares + residual * (residual + 2 * before),
            before + residual,
            block,
            sums.blocks + (is_new ? 1 : 0)};
  }
  constexpr std::array kPrecisions{2.0F, 8.0F, 32.0F, 128.0F};
  std::array<double, kPrecisions.size()> totals{};
  for (const Sums& sums : all) {
    if (sums.blocks < 2) continue;
    const float agreement = sums.residual * sums.residual - sums.squares + sums.curvature;
    for (std::size_t i = 0; i < precisions_; ++i) {
      totals[i] += agreement / (sums.curvature + kPrecisions[i]) -
                   std::log(1 + sums.curvature / kPrecisions[i]);
    }
  }
  return *std::max_element(totals.begin(), totals.begin() + precisions_) / 2;
}

void AdditiveFit::step(Effects& effects) {
  InterruptScope::check();
  constexpr float kPrecision = 8;
  constexpr float kLongestStep = 1.5F;
  std::vector<Slope> all(effects.grouping->groups);
  for (std::size_t row = 0; row < slopes_.size(); ++row) {
    Slope& sums = all[effects.grouping->group_of[row]];
    sums = {sums.residual + slopes_[row].residual, sums.curvature + slopes_[row].curvature};
  }
  std::vector<float> steps;
  for (const Slope& sums : all) {
    float& effect = effects.values[steps.size()];
    steps.push_back(
        std::clamp((sums.residual - kPrecision * effect) / (sums.curvature + kPrecision),
                   -kLongestStep, kLongestStep));
    effect += steps.back();
  }
  for (std::size_t row = 0; row < slopes_.size(); ++row) {
    const float change = steps[effects.grouping->group_of[row]];
    scores_[row] += change * unit_;
    slopes_[row].residual -= slopes_[row].curvature * change;
  }
}

void AdditiveFit::linearize() {
  if (!logistic_) return linearize_squares();
  for (std::size_t row = 0; row < slopes_.size(); ++row) {
    const float p = 1 / (1 + std::exp(-scores_[row]));
    slopes_[row] = {weights_[row] * (targets_[row] - p), weights_[row] * p * (1 - p)};
  }
}

/// Errors are measured in deviations, and a far one counts as a few.
void AdditiveFit::linearize_squares() {
  constexpr float kFarthest = 4;
  constexpr double kLeastVariance = 0.01;
  double squares = 0;
  for (std::size_t row = 0; row < slopes_.size(); ++row)
    squares += (targets_[row] - scores_[row]) * (targets_[row] - scores_[row]);
  unit_ = static_cast<float>(
      std::sqrt(std::max(squares / static_cast<double>(slopes_.size()), kLeastVariance)));
  for (std::size_t row = 0; row < slopes_.size(); ++row) {
    const float error = std::clamp((targets_[row] - scores_[row]) / unit_, -kFarthest, kFarthest);
    slopes_[row] = {weights_[row] * error, weights_[row]};
  }
}

}  // namespace weft
