#pragma once

#include "weft/ops/embedding/embedding.h"
#include "weft/runtime/host.h"
#include "weft/runtime/profiler.h"

namespace weft {

/// Which tables some work is for. A row of a table that fields share meets several blocks of a
/// layer's weights, so a projection multiplies the unshared ones alone.
enum class TableChoice { all, unshared, shared };

/// What an Embedding works on, checked and laid out.
struct EmbeddingSetup {
  Device* device = nullptr;
  const IdBatch* batch = nullptr;
  Tables tables;
  EmbeddingOptions options;
  u64 width = 0;
  std::vector<u64> field_columns;         ///< Where each field starts in the output.
  std::vector<u64> gradient_offsets;      ///< Where each table starts in `row_gradients`.
  Tensor row_gradients;                   ///< Absent unless trainable.
  TableChoice choice = TableChoice::all;  ///< The others have no columns, and are left alone.

  bool is_among(TableChoice tables, u32 table) const {
    const std::size_t fields = batch->table(table).fields.size();
    return tables == TableChoice::all || (tables == TableChoice::shared ? fields > 1 : fields == 1);
  }
  bool covers(u32 table) const { return is_among(choice, table); }
};

class SharedFields;

// What four of the ops cost on the present batch, for the profiler.
ProfileEvent lookup_event(const EmbeddingSetup& setup);
ProfileEvent sum_gradients_event(const EmbeddingSetup& setup);
ProfileEvent project_backward_event(const EmbeddingSetup& setup);
/// `sums` says whether the update sums the output's gradient on its way.
ProfileEvent update_event(const EmbeddingSetup& setup, OptimizerKind kind, bool sums);

/// Embedding's ops once their shapes are checked: tuned for the host, or in the dialect.
class Embedding::Kernels {
 public:
  explicit Kernels(EmbeddingSetup setup) : setup(std::move(setup)) {}
  virtual ~Kernels() = default;

  virtual void lookup(const Tensor& output) = 0;
  virtual void project(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
                       const Tensor& output) = 0;
  virtual void project_backward(const Tensor& output_gradient, const Tensor& weights,
                                const Tensor& weight_gradient, const ResultSink* sink) = 0;
  virtual bool projection_is_cheaper() const = 0;
  virtual void sum_gradients(const Tensor& output_gradient) = 0;
  virtual void square_sums(const Tensor& partials) = 0;
  virtual void update(const UpdateRule& rule, const Tensor& control, const TableState& state,
                      const Tensor& output_gradient) = 0;

  const EmbeddingSetup setup;
  /// What project() and project_backward() leave out, if anything.
  std::shared_ptr<const SharedFields> shared;
};

/// One of the two below, as suits the device.
std::unique_ptr<Embedding::Kernels> make_embedding_kernels(EmbeddingSetup setup);
std::unique_ptr<Embedding::Kernels> make_host_embedding(EmbeddingSetup setup);
std::unique_ptr<Embedding::Kernels> make_portable_embedding(EmbeddingSetup setup);

}  // namespace weft
