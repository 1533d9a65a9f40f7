#pragma once

#include "weft/ops/step/op_list.h"
#include "weft/ops/step/op_queue.h"
#include "weft/ops/tiling.h"

namespace weft {

/// The ops of a step in few launches, for a device that runs dialect kernels. Neighbouring ops on
/// samples share a launch unless one is large enough to fill the device alone. All gradients of
/// weights share another, and all updates a third. docs/gpu.md has the rules and their reasons.
class FusedQueue final : public OpQueue {
 public:
  /// The batch must outlive it.
  FusedQueue(Device& device, const IdBatch& batch, u64 dense_elements);

  /// The rows that the dense gradient is computed in.
  static u64 splits_for(const DeviceInfo& info, u64 samples, u64 dense_elements);
  /// Whether a product with weights of this shape shares a launch with its neighbours.
  bool is_light(u64 depth, u64 columns) const;
  /// Whether it is so large that its factors are worth storing in 16 bits, for the library.
  bool gains_from_halves(u64 depth, u64 columns) const;

  void matmul(const Tensor& a, const Tensor& weights, const Tensor& c,
              const MatmulOptions& options) override;
  void lookup(Embedding& embedding, const Tensor& output) override;
  void scale_add(float a, const Tensor& x, float b, const Tensor& y) override;
  void multiply_add(const Tensor& a, const Tensor& b, const Tensor& addend,
                    const Tensor& y) override;
  void relu_backward(const Tensor& output, const Tensor& gradient) override;
  void dropout(const Tensor& x, float rate, u32 seed, const Tensor& control) override;
  void piecewise_linear(const Tensor& x, const Tensor& y) override;
  void loss(LossKind kind, const Tensor& outputs, const Tensor& targets, const Tensor& weights,
            const Tensor& control, const Tensor& gradient, const Tensor& history) override;
  void loss_of_heads(const LossHeads& heads, const Tensor& outputs, const Tensor& targets,
                     const Tensor& weights, const Tensor& control, const Tensor& gradient,
                     const Tensor& history) override;
  u64 loss_sums(u64 samples, u64 outputs) const override;

  void weight_gradient(const Tensor& x, const Tensor& y_gradient, const Tensor& result) override;
  void bias_gradient(const Tensor& y_gradient, const Tensor& result,
                     const Tensor& scratch) override;
  void project_backward(Embedding& embedding, const Tensor& y_gradient, const Tensor& weights,
                        const Tensor& result) override;
  /// move_average with a share and a step that lie on the device, before this step's update.
  void average(const Tensor& weights, const Tensor& average, const Tensor& share,
               const Tensor& step);

  void flush() override;
  void finish_gradients_in(u64 first, u64 count) override;
  void update(const DenseUpdate& dense, const UpdateRule& table_rule, const Tensor& table_control,
              std::span<const TableUpdate> tables) override;
  void share_update_with(OpQueue& next) override { next_ = dynamic_cast<FusedQueue*>(&next); }

 private:
  static constexpr u64 kLeastLibraryFlops = 300'000'000;

  /// result = xᵀ · y_gradient; without x, the sums of y_gradient's columns.
  struct HeldGradient {
    Tensor x;
    Tensor y_gradient;
    Tensor result;

    ProfileEvent cost() const;
  };

  bool on_gpu() const { return device_.info().takes_gpu_forms(); }
  bool suits_library(u64 least_flops, const Tensor& a, const Tensor& b, const Tensor& c,
                     u64 weights) const;
  bool has_room_on_samples(const FusedOperands& operands) const;
  /// Where `op` adds to the last op's result, spares that one the sum of its slices.
  void go_on_from_last_product(FusedOp& op, const FusedOperands& operands);
  /// The op writes operand c.
  void add_on_samples(FusedOp op, const FusedOperands& operands, u64 flops);
  FusedKind product_kind(u64 depth, u64 columns) const;
  Tiling gradient_tiling(u64 rows, u64 columns, u64 splits) const;
  void add_tile_tasks(Tiling tiling, u64 rows, u64 columns, u64 split);
  /// Launches an input's gradient, c = a · weightsᵀ, beside the held gradients.
  void multiply_with_gradients(const Tensor& a, const Tensor& weights, const Tensor& c,
                               const MatmulOptions& options);
  void add_gradient_op(const FusedOp& op, const FusedOperands& operands);
  void add_split_product(const Tensor& x, const Tensor& y_gradient, const Tensor& result,
                         const Tensor& slot_count);
  void add_table_sums(const Embedding& embedding, const Tensor& output_gradient);
  /// Of x's columns, with each row times its factor if there are any.
  void add_split_sums(const Tensor& x, const Tensor& factors, const Tensor& result);
  void add_held_gradients();
  void launch_gradients();
  /// Launches the held gradients with their update, if they are all there is and small enough.
  bool update_directly(const DenseUpdate& dense);

  const IdBatch& batch_;
  u32 tile_;  ///< The samples that a group takes through the ops.
  u64 samples_ = 0;
  OpList layers_;
  std::pair<FusedOp, FusedOperands> last_on_samples_;
  Embedding* last_lookup_ = nullptr;  ///< If that op is one.
  OpList gradients_;
  OpList direct_;
  std::vector<HeldGradient> held_;
  Tensor one_;
  bool splits_are_summed_ = false;
  std::vector<ShardUpdate> shards_;
  FusedQueue* next_ = nullptr;
};

}  // namespace weft
