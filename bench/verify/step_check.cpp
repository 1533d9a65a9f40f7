#include "weft/bench/verify/step_check.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

constexpr std::array<std::string_view, 3> kStatePrefixes{"live.", "first.", "second."};

/// Sums of absolute values. Where a sum lands next to zero, rounding flips a ReLU or the sign of an
/// Adagrad step. That makes a few elements very wrong, which these sums forgive and squares do not.
struct Change {
  std::string name;
  double error = 0;
  double size = 0;
  double elements = 0;
};

/// How far a value that is rounded at random to fp16 may land from where it should.
double fp16_gap(double value) { return std::ldexp(1.0, std::max(std::ilogb(value), -14) - 10); }

Change compare_change(std::string name, const Matrix& before, const Matrix& expected,
                      const Matrix& seen, bool rounded) {
  Change change{std::move(name), 0, 0, static_cast<double>(before.values.size())};
  for (std::size_t i = 0; i < before.values.size(); ++i) {
    const double allowed = rounded ? fp16_gap(expected.values[i]) : 0;
    change.error += std::max(std::abs(seen.values[i] - expected.values[i]) - allowed, 0.0);
    // A change too small for FP32 to hold exactly is not held against the device.
    change.size +=
        std::abs(expected.values[i] - before.values[i]) + 1e-5 * std::abs(before.values[i]);
  }
  return change;
}

void expect_changes(Check& check, const std::vector<Change>& changes, u64 step) {
  double size = 0;
  double elements = 0;
  for (const Change& change : changes) {
    size += change.size;
    elements += change.elements;
  }
  // One flipped element must not condemn a matrix of very few.
  const double least_size = std::max(64 * size / std::max(elements, 1.0), 1e-30);
  for (const Change& change : changes) {
    check.expect(fmt::format("the change of {} in step {}", change.name, step + 1),
                 change.error / std::max(change.size, least_size), 0.05, 0.4);
  }
}

}  // namespace

StepCheck::StepCheck(Check& check, Device& device, const Network& network, const Dataset& data,
                     const std::vector<u64>& rows, std::vector<NamedMatrix> state, bool identify)
    : check_(check),
      device_(device),
      state_(std::move(state)),
      reference_(network, data, rows, device.threads()) {
  for (const NamedMatrix& matrix : state_) {
    if (matrix.name.starts_with(kStatePrefixes[0]))
      names_.push_back(matrix.name.substr(kStatePrefixes[0].size()));
  }
  if (identify) check.identify(std::as_bytes(std::span(rows)));
  for (std::size_t index = 0; index < names_.size(); ++index) {
    reference_.weights.push_back(read(kStatePrefixes[0], index));
    first_.push_back(read(kStatePrefixes[1], index));
    second_.push_back(read(kStatePrefixes[2], index));
    if (identify) check.identify(std::as_bytes(std::span(reference_.weights.back().values)));
  }
}

Matrix StepCheck::read(std::string_view prefix, std::size_t index) const {
  const auto source =
      std::ranges::find(state_, std::string(prefix) + names_[index], &NamedMatrix::name);
  if (source == state_.end()) return {};
  const std::vector<u32>* used = reference_.rows_in_use(index);
  const u64 width = source->parts.front().columns();
  Matrix result(used != nullptr ? used->size() : source->rows, width);
  u64 next = 0;
  source->for_pieces([&](const Tensor& piece, u64 first, float* host) {
    const bool on_host = piece.buffer().host_data() != nullptr && piece.type() == ElementType::fp32;
    if (!on_host) source->read(device_, first, {host, piece.size()});
    const float* const elements = on_host ? piece.host_data() : host;
    const u64 end = first + piece.size();
    for (; next < result.rows; ++next) {
      const u64 start = (used != nullptr ? (*used)[next] : next) * width;
      for (u64 at = std::max(start, first); at < std::min(start + width, end); ++at)
        result(next, at - start) = elements[at - first];
      if (start + width > end) break;
    }
  });
  return result;
}

double StepCheck::clipping_factor(double largest_norm) const {
  double squares = 0;
  for (std::size_t index = 0; largest_norm > 0 && index < names_.size(); ++index) {
    if (!reference_.frozen(index))
      squares += conformance::sum_of_squares(reference_.gradients[index]);
  }
  return std::sqrt(squares) > largest_norm ? largest_norm / std::sqrt(squares) : 1;
}

void StepCheck::expect_update(const OptimizerSettings& settings, u64 step) {
  reference_.backward();
  const auto scale = static_cast<float>(clipping_factor(settings.clip_norm));
  const auto correction = [&](double beta) {
    return static_cast<float>(1 / (1 - std::pow(beta, static_cast<double>(step + 1))));
  };
  std::array<std::vector<Change>, kStatePrefixes.size()> changes;
  for (std::size_t index = 0; index < names_.size(); ++index) {
    const bool dense = reference_.rows_in_use(index) == nullptr;
    auto [chosen_rule, rate] = dense ? settings.dense : settings.tables;
    auto& rule = chosen_rule;  // Clang before 16 cannot capture a structured binding.
    if (dense && rule.kind == OptimizerKind::rowwise_adagrad) rule.kind = OptimizerKind::adagrad;
    const UpdateControl control{rate, scale, correction(rule.beta1), correction(rule.beta2)};
    const Matrix& gradient = reference_.gradients[index];
    conformance::Learner after{reference_.weights[index], first_[index], second_[index]};
    const u64 updated_rows = reference_.frozen(index) ? 0 : gradient.rows;
    device_.threads().run_ranges(updated_rows, 256, [&](u64 begin, u64 end) {
      for (u64 row = begin; row < end; ++row) update_row(rule, control, gradient, row, after);
    });

    const auto live = std::ranges::find(state_, std::string(kStatePrefixes[0]) + names_[index],
                                        &NamedMatrix::name);
    const bool is_fp16 = live->type() == ElementType::fp16;
    const std::array before{&reference_.weights[index], &first_[index], &second_[index]};
    const std::array expected{&after.weights, &after.first, &after.second};
    for (std::size_t part = 0; part < changes.size(); ++part) {
      const std::string name = (part == 0 ? "" : "the optimiser's state for ") + names_[index];
      changes[part].push_back(compare_change(name, *before[part], *expected[part],
                                             read(kStatePrefixes[part], index),
                                             part == 0 && is_fp16));
    }
  }
  for (const std::vector<Change>& part : changes) expect_changes(check_, part, step);
}

}  // namespace weft::bench
