#pragma once

#include <optional>
#include <vector>

#include "weft/runtime/device.h"

// Factors in 16 bits, which the vendors' libraries multiply at their matrix units' full rate.
namespace weft {

/// The libraries' fastest kernels need rows, and a depth, of a multiple of 16 bytes.
constexpr u64 kHalfPadding = 8;

/// The type of the device's precision, if that has 16 bits and matmul() takes it.
std::optional<ElementType> half_type(const Device& device);

/// A matrix of zeros, with more zeros below and beside it to the next multiples of the padding.
Tensor padded_halves(Device& device, ElementType type, u64 rows, u64 columns);

/// Factors of a · b from padded_halves(), with their padding taken into the depth.
std::pair<Tensor, Tensor> with_padded_depth(const Tensor& a, const Tensor& b);

/// Rounds to the nearest.
void round_to_halves(Device& device, const Tensor& x, const Tensor& halves);

/// What the device multiplies fastest: a copy in its half_type(), or else `x` itself.
Tensor as_factor(Device& device, const Tensor& x);

/// The copies of a step's FP32 factors. Each is rounded once, however many products read it.
class HalfCopies {
 public:
  HalfCopies(Device& device, ElementType type) : device_(device), type_(type) {}

  ElementType type() const { return type_; }
  /// `x` must not change until forget(). It has at most `most_rows` rows in any step.
  Tensor of(const Tensor& x, u64 most_rows);
  /// Starts a step, which takes over the memory of the last one's copies.
  void forget();

 private:
  struct Copy {
    Tensor halves;
    Tensor source;  ///< Absent while the memory is free.
  };

  Device& device_;
  ElementType type_;
  std::vector<Copy> copies_;
};

}  // namespace weft
