#include "weft/ops/step/op_queue.h"

#include "op_kernels.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/embedding/row_codec_cpu.h"
#include "weft/ops/launching.h"

namespace weft {

void OpQueue::matmul(const Tensor& a, const Tensor& weights, const Tensor& c,
                     const MatmulOptions& options) {
  weft::matmul(device_, a, weights, c, options);
}

void OpQueue::lookup(Embedding& embedding, const Tensor& output) { embedding.lookup(output); }

void OpQueue::scale_add(float a, const Tensor& x, float b, const Tensor& y) {
  weft::scale_add(device_, a, x, b, y);
}

void OpQueue::multiply_add(const Tensor& a, const Tensor& b, const Tensor& addend,
                           const Tensor& y) {
  weft::multiply_add(device_, a, b, addend, y);
}

void OpQueue::relu_backward(const Tensor& output, const Tensor& gradient) {
  weft::relu_backward(device_, output, gradient);
}

void OpQueue::dropout(const Tensor& x, float rate, u32 seed, const Tensor& control) {
  weft::dropout(device_, x, x, rate, seed, control);
}

void OpQueue::piecewise_linear(const Tensor& x, const Tensor& y) {
  weft::piecewise_linear(device_, x, y);
}

void OpQueue::loss(LossKind kind, const Tensor& outputs, const Tensor& targets,
                   const Tensor& weights, const Tensor& control, const Tensor& gradient,
                   const Tensor& history) {
  weft::loss(device_, kind, outputs, targets, weights, control, gradient, history);
}

const Tensor& OpQueue::words_of(const LossHeads& heads) {
  if (head_words_) return head_words_;
  const std::vector<u32> words = heads.words();
  head_words_ = make_tensor(device_, 1, words.size());
  upload(device_, head_words_, words.data());
  return head_words_;
}

void OpQueue::loss_of_heads(const LossHeads& heads, const Tensor& outputs, const Tensor& targets,
                            const Tensor& weights, const Tensor& control, const Tensor& gradient,
                            const Tensor& history) {
  weft::loss_of_heads(device_, heads, words_of(heads), outputs, targets, weights, control, gradient,
                      history);
}

void OpQueue::weight_gradient(const Tensor& x, const Tensor& y_gradient, const Tensor& result) {
  weft::matmul(device_, x, y_gradient, result, {.transpose_a = true});
}

void OpQueue::bias_gradient(const Tensor& y_gradient, const Tensor& result, const Tensor& scratch) {
  column_sums(device_, y_gradient, result, scratch);
}

void OpQueue::project_backward(Embedding& embedding, const Tensor& y_gradient,
                               const Tensor& weights, const Tensor& result) {
  embedding.project_backward(y_gradient, weights, result);
}

void OpQueue::update(const DenseUpdate& dense, const UpdateRule& table_rule,
                     const Tensor& table_control, std::span<const TableUpdate> tables) {
  update_dense(device_, dense.rule, dense.control, dense_gradient(), dense.weights, dense.first,
               dense.second);
  for (const TableUpdate& set : tables)
    set.embedding->update(table_rule, table_control, *set.state, set.output_gradient);
}

void move_average(Device& device, const Tensor& weights, const Tensor& average, float share,
                  u32 step) {
  const u64 words = 3 * words_in(weights);
  if (device.host() == nullptr) {
    return profiled(device, op_event("average", 3 * weights.size(), words), [&] {
      launch(device, op_kernels(), "move_average", grid_of_items(ceil_div(weights.size(), 16)),
             {weights, average, static_cast<u32>(weights.type()), weights.size(), share, step});
    });
  }
  if (share == 1) return copy(device, weights, average);
  if (weights.type() == ElementType::fp16) {
    return profiled(device, op_event("average", 3 * weights.size(), words), [&] {
      cpu::move_fp16_average(device.threads(), weights, average, share, step);
    });
  }
  // Through the difference, so that a weight that has not moved keeps its exact value.
  scale_add(device, -1, weights, 1, average);
  scale_add(device, 1, weights, 1 - share, average);
}

}  // namespace weft
