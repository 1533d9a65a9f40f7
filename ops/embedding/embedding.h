#pragma once

#include <memory>
#include <vector>

#include "weft/ops/embedding/id_batch.h"
#include "weft/ops/embedding/tables.h"
#include "weft/ops/optimizer/optimizer.h"

namespace weft {

enum class Combine {
  concatenate,  ///< The fields' vectors side by side, in field order.
  add,          ///< Their sum; all tables have one width.
};

struct EmbeddingOptions {
  Combine combine = Combine::concatenate;
  bool trainable = true;  ///< Reserves the memory that gradients need.
  /// The output width of project(), or 0 if it will not be called. It needs `concatenate`, and a
  /// table that has just one field.
  u32 projected_width = 0;
  /// Sizes the launches for batches like the one that is committed now, and not for the worst.
  bool batch_is_typical = false;
  /// False promises that update() always gets the output's gradient and that nothing else asks for
  /// row gradients, so that a CPU need not reserve them.
  bool needs_row_gradients = true;
  /// The tables hold only some rows, and each plan is renumbered to name their places there.
  bool renumbered = false;
};

/// An optimiser's state for a set of tables, made by Tables::zeros_like.
struct TableState {
  Tables first;
  Tables second;
  // For fp16 tables, whose new values are rounded up or down at random, with no bias.
  Tensor step;  ///< A u32 that keys the rounding, and should differ from step to step.
  /// A u32 for each table. It is set to 1 when a value is too large, and is held at the largest.
  Tensor overflows;
};

/// The ops on one set of tables, for whichever ids an IdBatch holds at the time. The device and the
/// batch must outlive it. Outputs and their gradients have a row for each sample, and may have
/// strides. All sums run in a fixed order, and no op allocates or costs more for larger tables.
class WEFT_API Embedding {
 public:
  Embedding(Device& device, const IdBatch& batch, Tables tables, EmbeddingOptions options = {});
  Embedding(Embedding&&) noexcept;
  ~Embedding();

  /// The columns that lookup() writes.
  u64 width() const;

  /// Whether lookup(), and a project() that does not accumulate, take an output in fp16 or bf16.
  bool writes_halves() const;

  /// Looks up, pools and combines every field.
  void lookup(const Tensor& output);

  /// output = finish(lookup · weights), multiplying each distinct row once, unless fields share its
  /// table. `finish` adds the old output, adds the bias and applies ReLU, each if asked for.
  void project(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
               const Tensor& output);
  /// After project() on the same batch, and given the gradient before ReLU: overwrites
  /// `weight_gradient` and row_gradients(). The weights and their gradient are contiguous. A CPU
  /// hands `sink` what it can of that gradient.
  void project_backward(const Tensor& output_gradient, const Tensor& weights,
                        const Tensor& weight_gradient, const ResultSink* sink = nullptr);
  /// Whether project() and its backward pass cost less on this batch than lookup() and matmuls.
  bool projection_is_cheaper() const;

  /// Sums the gradient of lookup()'s output into row_gradients().
  void sum_gradients(const Tensor& output_gradient);
  /// A row for each slot that the table can have; the first IdBatch::slot_count are in use.
  Tensor row_gradients(u32 table) const;
  /// As square_sums, over the row gradients in use of the tables that are not frozen.
  void square_sums(const Tensor& partials);

  /// Applies the rule once to each distinct row; other rows and their state stay as they are. It
  /// sums `output_gradient` on the way or, if that is absent, takes row_gradients().
  void update(const UpdateRule& rule, const Tensor& control, const TableState& state,
              const Tensor& output_gradient = {});

  class Kernels;
  Kernels& kernels() const { return *kernels_; }

 private:
  std::unique_ptr<Kernels> kernels_;
};

}  // namespace weft
