#pragma once

#include "weft/ops/ranking/choices.h"

namespace weft {

struct SoftmaxSettings {
  /// Cosines over a lower temperature would have exponentials beyond a float's range.
  static constexpr float kLeastTemperature = 0.02F;

  float temperature = 0.1F;
  float denominator_weight = 1;
  float history_dropout = 0;
};

/// A user who is less than this share of their squared length without an item cannot predict it.
constexpr float kLeastRemainder = 1e-3F;
/// Added to squared lengths, so that a vector of zeros has cosines of 0.
constexpr float kLeastSquare = 1e-12F;

/// The tensors of one call. The first rows of `items` are the negatives, and the rest are chosen.
struct SoftmaxTensors {
  Tensor users;             ///< Overwritten.
  Tensor items;             ///< May be overwritten.
  Tensor negative_weights;  ///< For the mean over the negatives.
  Tensor user_gradient;
  Tensor item_gradient;
  Tensor control;      ///< A LossControl.
  Tensor dropout_key;  ///< A u32, which should differ from step to step.
  Tensor history;      ///< The control's row takes a loss for each user.
  Tensor scratch;
};

/// The elements of scratch that one call takes.
u64 sampled_softmax_scratch(const Choices& choices, u64 negatives, u64 width);

/// With v an item's row at unit length, h and w an entry's history and target weights, and
/// u = the user's row + Σ h·v over the entries that dropout keeps, a user's loss is
///
///   Σ w · (denominator_weight · log mean_negatives exp(cos(u, v') / t) − cos(u − h·v, v) / t)
///
/// so the predicted item is left out of the history, and the denominator is taken once for a user.
/// Writes the losses, and the control's gradient_scale times the gradients of their sum.
void sampled_softmax(Device& device, const SoftmaxSettings& settings, const Choices& choices,
                     const SoftmaxTensors& tensors);

/// Row i owns the positions from starts[i] to starts[i + 1], of the starts.back() that there are.
/// For each row of `keys`, draws a position from each of rows.columns() equal ranges, by that key
/// alone. Writes `first` + its owner to that row of `rows`, and to `weights` what makes a weighted
/// mean over the draws stand for the plain mean over all owners. All but `weights` hold u32.
void draw_negatives(Device& device, const Tensor& starts, u32 first, const Tensor& keys,
                    const Tensor& rows, const Tensor& weights);

}  // namespace weft
