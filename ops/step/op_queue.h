#pragma once

#include <span>

#include "weft/ops/dense/dense.h"
#include "weft/ops/embedding/update_launch.h"
#include "weft/ops/loss/loss_heads.h"

namespace weft {

/// The update of one set of tables; see Embedding::update.
struct TableUpdate {
  Embedding* embedding = nullptr;
  const TableState* state = nullptr;
  Tensor output_gradient;
};

/// Where layers send the ops of a step. This one, the general form, runs each as it comes. A fused
/// one holds them back to launch several at once, so whoever goes round it must flush() first.
/// Tensors have a row for each sample unless they hold weights. The ops are those of the same
/// names.
class OpQueue {
 public:
  /// `dense_elements` is 0 where there will be no gradients.
  OpQueue(Device& device, u64 dense_elements, u64 splits = 1)
      : device_(device), dense_gradients_(zeros(device, splits, dense_elements)) {}
  virtual ~OpQueue() = default;

  /// Where the dense weights' gradients go. They are whole after finish_gradients().
  Tensor dense_gradient() const { return dense_gradients_.slice_rows(0, 1); }

  /// `a` is not transposed.
  virtual void matmul(const Tensor& a, const Tensor& weights, const Tensor& c,
                      const MatmulOptions& options);
  virtual void lookup(Embedding& embedding, const Tensor& output);
  virtual void scale_add(float a, const Tensor& x, float b, const Tensor& y);
  virtual void multiply_add(const Tensor& a, const Tensor& b, const Tensor& addend,
                            const Tensor& y);
  virtual void relu_backward(const Tensor& output, const Tensor& gradient);
  /// In place.
  virtual void dropout(const Tensor& x, float rate, u32 seed, const Tensor& control);
  virtual void piecewise_linear(const Tensor& x, const Tensor& y);
  virtual void loss(LossKind kind, const Tensor& outputs, const Tensor& targets,
                    const Tensor& weights, const Tensor& control, const Tensor& gradient,
                    const Tensor& history);
  /// Every call must have the same heads.
  virtual void loss_of_heads(const LossHeads& heads, const Tensor& outputs, const Tensor& targets,
                             const Tensor& weights, const Tensor& control, const Tensor& gradient,
                             const Tensor& history);
  /// How many partial sums loss() leaves in its row of the history.
  virtual u64 loss_sums(u64 samples, u64 /*outputs*/) const {
    return ceil_div(samples, kLossBlock);
  }

  // The results of these three lie in dense_gradient(), and their inputs stay until the update.
  virtual void weight_gradient(const Tensor& x, const Tensor& y_gradient, const Tensor& result);
  virtual void bias_gradient(const Tensor& y_gradient, const Tensor& result, const Tensor& scratch);
  virtual void project_backward(Embedding& embedding, const Tensor& y_gradient,
                                const Tensor& weights, const Tensor& result);

  /// Queues the ops on samples that were held back.
  virtual void flush() {}
  /// Queues all that was held back, for a caller that reads the gradients before the update.
  void finish_gradients() { finish_gradients_in(0, dense_gradients_.columns()); }
  /// The same, but it makes only these elements of the dense gradient whole, once in a step.
  virtual void finish_gradients_in(u64 /*first*/, u64 /*count*/) {}
  /// Takes the dense gradient from this queue.
  virtual void update(const DenseUpdate& dense, const UpdateRule& table_rule,
                      const Tensor& table_control, std::span<const TableUpdate> tables);
  /// Where there are no dense weights, it may leave the tables' update to the launch of `next`,
  /// which must follow in each step with the same rule.
  virtual void share_update_with(OpQueue& /*next*/) {}

 protected:
  const Tensor& words_of(const LossHeads& heads);

  Device& device_;
  Tensor dense_gradients_;  ///< A row for each split of the samples.
  Tensor head_words_;
};

/// Queues average += share · (weights - average) on contiguous tensors. A share of 1 copies. An
/// fp16 average is rounded at random, keyed by `step`.
void move_average(Device& device, const Tensor& weights, const Tensor& average, float share,
                  u32 step);

}  // namespace weft
