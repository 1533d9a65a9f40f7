#pragma once

#include "weft/runtime/device.h"

// Ops on packed sequences. Their tensors have a row for each position, and a sequence's rows are
// neighbours, oldest first. `positions` is a column that counts them from 0 in each sequence, up to
// 2^24. The CPU refuses any other. Another device would have to be waited for, so its results are
// then undefined, though it stays within the tensors.
namespace weft {

/// Causal attention. In each head a row takes the mean of the values of the last `window` rows of
/// its sequence, itself included, by the softmax of query · key / √(head's width) + bias.
struct AttentionTensors {
  Tensor qkv;  ///< The queries, the keys and the values, each as wide as y.
  Tensor positions;
  Tensor distance_bias;  ///< heads × window, by how far back the key lies. Contiguous.
  Tensor y;              ///< The heads side by side.
  Tensor kept;           ///< rows × heads, for the backward pass. Contiguous.
};

WEFT_API void attend(Device& device, const AttentionTensors& tensors);

/// The elements of scratch that attend_backward needs for up to `rows` rows.
WEFT_API u64 attention_scratch(u64 rows, u64 heads, u64 window);

/// On the tensors as attend() left them. It works the scores out again.
WEFT_API void attend_backward(Device& device, const AttentionTensors& tensors,
                              const Tensor& y_gradient, const Tensor& qkv_gradient,
                              const Tensor& bias_gradient, const Tensor& scratch);

/// The recurrence of an LSTM, which starts each sequence from a state of zeros.
struct LstmTensors {
  /// The input, forget, cell and output gates, each as wide as y. It comes with the input's share
  /// of each, and both passes overwrite it.
  Tensor gates;
  Tensor positions;
  Tensor weights;  ///< units × 4·units, from the row before to the gates. Contiguous.
  Tensor y;
  Tensor previous;  ///< Gets y of the row before, or zeros. Contiguous.
  Tensor cells;     ///< For the backward pass, which overwrites it. Contiguous.
};

WEFT_API void recur(Device& device, const LstmTensors& tensors);

/// Once, on the tensors as recur() left them. It leaves in `gates` the gradient of what that came
/// with. The weights' gradient is then previousᵀ · gates.
WEFT_API void recur_backward(Device& device, const LstmTensors& tensors, const Tensor& y_gradient);

}  // namespace weft
