#pragma once

#include "weft/ops/conformance/trial.h"
#include "weft/ops/embedding/embedding.h"

namespace weft::conformance {

struct Scenario {
  std::string name;
  std::vector<TableShape> tables;
  std::vector<IdField> fields;
  u64 samples = 0;
  u64 spare_samples = 0;  ///< Room in the batch that is left unused.
  u32 longest_bag = 4;
  EmbeddingOptions options;
  u64 max_buffer_bytes = 0;
  ElementType type = ElementType::fp32;
  bool in_a_step = false;  ///< Whether an update is also checked through a step's queues.
};

/// How a batch's ids are drawn.
enum class Draw {
  few,   ///< From two rows of each table; the first bag field is all empty.
  even,  ///< From all rows.
  hot,   ///< Half are one row in the middle of the table.
};

/// The gradient of a whole table, and which of its rows the batch used.
struct TableGradient {
  Matrix values;
  std::vector<u64> used_rows;
  u64 most_uses = 0;
};

/// An Embedding with random tables, and the same lookups and sums done plainly on the host.
class EmbeddingRig {
 public:
  EmbeddingRig(Trial& trial, const Scenario& scenario);

  Embedding& embedding() { return embedding_; }
  const IdBatch& batch() const { return batch_; }
  const Tables& tables() const { return tables_; }

  void draw(Draw how, bool grouped = true);
  Matrix read(const Tables& tables, u32 table) const;
  /// Fills the tables with values in [low, 1).
  void randomise(const Tables& tables, float low) const;

  /// From what the tables hold now.
  Matrix lookup() const;
  TableGradient gradient(u32 table, const Matrix& output_gradient) const;
  /// Checks Embedding::row_gradients, whose terms are of about `term_size`.
  void expect_row_gradients(const Matrix& output_gradient, Tolerance term_size = {});

 private:
  /// Calls visit(sample, the field's first column, row, weight) for each use of the table.
  void for_uses(u32 table, FunctionRef<void(u64, u64, u64, double)> visit) const;

  Trial* trial_;
  const Scenario* scenario_;
  IdBatch batch_;
  Tables tables_;
  Embedding embedding_;
  std::vector<std::vector<u32>> ids_;
  std::vector<std::vector<u32>> bag_starts_;
};

}  // namespace weft::conformance
