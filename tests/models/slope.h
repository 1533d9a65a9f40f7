#pragma once

#include <cmath>
#include <numeric>

#include "weft/models/learner.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"

namespace weft::test {

inline double length_of(const std::vector<float>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

inline std::vector<float> values_of(Device& device, const NamedMatrix& matrix) {
  std::vector<float> values(matrix.rows * matrix.columns);
  matrix.for_pieces([&](const Tensor& piece, u64 first, float*) {
    download(device, piece, values.data() + first);
  });
  return values;
}

inline void set_values(Device& device, const NamedMatrix& matrix,
                       const std::vector<float>& values) {
  matrix.for_pieces([&](const Tensor& piece, u64 first, float*) {
    upload(device, piece, values.data() + first);
  });
}

/// A network on all the rows. A step of SGD at rate 1 moves each weight by its gradient.
class Slope {
 public:
  Slope(Device& device, Network network, const Dataset& data, LossKind loss, float spread,
        FirstLayer first_layer = FirstLayer::by_cost)
      : device_(device),
        network_(std::move(network)),
        weights_(device, network_),
        matrices_(weights_.matrices(network_)),
        rows_(data.rows),
        learner_(device, network_, weights_, data,
                 {.loss = loss,
                  .optimizer = {{{OptimizerKind::sgd}, 1}, {{OptimizerKind::sgd}, 1}},
                  .batch_size = data.rows,
                  .first_layer = first_layer}) {
    std::iota(rows_.begin(), rows_.end(), 0);
    // Weights that start at zero would hide the gradients behind them.
    for (const NamedMatrix& matrix : matrices_) {
      std::vector<float>& values = start_.emplace_back(matrix.rows * matrix.columns);
      const Random draws(start_.size());
      for (u64 i = 0; i < values.size(); ++i) values[i] = draws.symmetric(i, spread);
      set_values(device, matrix, values);
    }
    learner_.step(0, rows_);
    learner_.take_losses();
    for (std::size_t index = 0; index < matrices_.size(); ++index) {
      std::vector<float>& moved = gradients.emplace_back(values_of(device, matrices_[index]));
      for (u64 i = 0; i < moved.size(); ++i) moved[i] = start_[index][i] - moved[i];
      set_values(device, matrices_[index], start_[index]);
    }
  }

  const std::string& name(std::size_t index) const { return matrices_[index].name; }

  /// The loss with one matrix moved along its gradient.
  double loss_at(std::size_t index, double distance) {
    std::vector<float> moved = start_[index];
    for (u64 i = 0; i < moved.size(); ++i)
      moved[i] += static_cast<float>(distance * gradients[index][i]);
    set_values(device_, matrices_[index], moved);
    learner_.step(0, rows_, /*rate_factor=*/0);
    set_values(device_, matrices_[index], start_[index]);
    return learner_.take_losses()[0].mean();
  }

  void check_finite_differences() {
    for (std::size_t index = 0; index < gradients.size(); ++index) {
      INFO(name(index));
      const double length = length_of(gradients[index]);
      REQUIRE(length > 1e-3);
      constexpr double kStep = 1e-3;
      const double rise = loss_at(index, kStep / length) - loss_at(index, -kStep / length);
      CHECK(std::abs(rise / (2 * kStep) - length) < 0.02 * length + 3e-4);
    }
  }

  std::vector<std::vector<float>> gradients;

 private:
  Device& device_;
  Network network_;
  Weights weights_;
  std::vector<NamedMatrix> matrices_;
  std::vector<std::vector<float>> start_;
  std::vector<u64> rows_;
  Learner learner_;
};

inline void check_same_gradients(const Slope& expected, const Slope& actual) {
  for (std::size_t index = 0; index < expected.gradients.size(); ++index) {
    std::vector<float> difference = expected.gradients[index];
    for (u64 i = 0; i < difference.size(); ++i) difference[i] -= actual.gradients[index][i];
    INFO(expected.name(index));
    CHECK(length_of(difference) < 1e-4 * length_of(expected.gradients[index]) + 1e-6);
  }
}

}  // namespace weft::test
