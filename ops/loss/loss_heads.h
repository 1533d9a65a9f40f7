#pragma once

#include <span>
#include <vector>

#include "weft/ops/loss/loss.h"

namespace weft {

/// The first three are those of LossKind.
enum class HeadLoss : u32 {
  logistic,
  softmax,
  squared,
  poisson,   ///< The deviance of exp(output).
  tweedie,   ///< The same, with the power `parameter`.
  absolute,  ///< |output - target|.
  huber,     ///< Half the square up to an error of `parameter`, and linear beyond.
  quantile,  ///< The pinball loss of the quantile `parameter`.
};

/// An output is held within this before it is exponentiated.
constexpr float kLargestLogOutput = 30;

/// One term of a loss: some of a sample's outputs against one of its targets.
struct LossHead {
  HeadLoss kind = HeadLoss::squared;
  u32 outputs = 1;  ///< More than one for softmax alone. They follow those of the head before.
  u32 target = 0;
  float parameter = 0;
  u32 first_class_weight = 0;  ///< Among the words of its LossHeads; 0 for none.
};

/// Heads and their class weights, as the words that a device reads.
class LossHeads {
 public:
  /// `class_weights` is empty, or has one for each class: two for a logistic head.
  void add(LossHead head, std::span<const double> class_weights = {});

  u32 count() const { return static_cast<u32>(heads_.size()); }
  u64 outputs() const { return outputs_; }
  u64 targets() const { return targets_; }
  std::vector<u32> words() const;

 private:
  std::vector<LossHead> heads_;
  std::vector<float> class_weights_;
  u64 outputs_ = 0;
  u64 targets_ = 0;
};

/// Checks that these fit the heads, as loss_of_heads() does.
void check_heads(const LossHeads& heads, const Tensor& outputs, const Tensor& targets);

/// As loss(), for the sum of the heads' losses. `words` holds heads.words(), and `targets` has a
/// row for each sample. A head whose target is NaN adds nothing, and its gradient is zero.
void loss_of_heads(Device& device, const LossHeads& heads, const Tensor& words,
                   const Tensor& outputs, const Tensor& targets, const Tensor& weights,
                   const Tensor& control, const Tensor& gradient, const Tensor& history);

}  // namespace weft
