#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// What a batch of users chose, as contiguous tensors. An entry is one user's one item, and entries
/// are in the order of their users. All but the two of weights hold u32.
struct Choices {
  Tensor user_starts;  ///< users + 1 indices of entries.
  Tensor entry_users;
  Tensor entry_items;      ///< Counted from the first row after the negatives.
  Tensor target_weights;   ///< How much each entry counts in the loss.
  Tensor history_weights;  ///< How much of each entry's item is added to its user.
  Tensor item_starts;      ///< chosen items + 1 indices into `item_entries`.
  Tensor item_entries;     ///< The entries, in the order of their items.
};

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
  Tensor items;             ///< Overwritten.
  Tensor negative_weights;  ///< For the mean over the negatives.
  Tensor user_gradient;
  Tensor item_gradient;
  Tensor control;      ///< A LossControl.
  Tensor dropout_key;  ///< A u32, which should differ from step to step.
  Tensor history;      ///< The control's row takes a loss for each user.
  Tensor scratch;
};

/// The elements of scratch for up to so many of each. `items` counts the negatives too.
u64 sampled_softmax_scratch(u64 users, u64 items, u64 negatives, u64 entries, u64 width);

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
/// Draws a position from each of rows.size() equal ranges, by `key` alone. Writes `first` + its
/// owner to `rows`, and to `weights` what makes a weighted mean over the draws stand for the plain
/// mean over all rows. `starts`, `key` and `rows` hold u32.
void draw_negatives(Device& device, const Tensor& starts, u32 first, const Tensor& key,
                    const Tensor& rows, const Tensor& weights);

}  // namespace weft
