#pragma once

#include <vector>

#include "weft/ops/step/op_queue.h"

namespace weft {

/// A queue for the CPU that holds back the gradients of a small batch's dense weights until the
/// update. A core then makes a block of them in its cache and applies it at once, so that they
/// cross neither to memory nor to another core.
class HostQueue final : public OpQueue {
 public:
  HostQueue(Device& device, u64 dense_elements);

  void weight_gradient(const Tensor& x, const Tensor& y_gradient, const Tensor& result) override;
  void project_backward(Embedding& embedding, const Tensor& y_gradient, const Tensor& weights,
                        const Tensor& result) override;
  void finish_gradients_in(u64 /*first*/, u64 /*count*/) override { make_gradients(nullptr); }
  void update(const DenseUpdate& dense, const UpdateRule& table_rule, const Tensor& table_control,
              std::span<const TableUpdate> tables) override;

 private:
  struct HeldGradient {
    Embedding* embedding;  ///< Null unless it is a projection's.
    Tensor operand;        ///< The layer's input, or a projection's weights.
    Tensor y_gradient;
    Tensor result;
  };

  struct Range {
    u64 begin = 0;
    u64 end = 0;
  };

  void make_gradients(const ResultSink* sink);

  std::vector<HeldGradient> held_;
  std::vector<Range> updated_;  ///< Has room for all that one step can add.
};

}  // namespace weft
