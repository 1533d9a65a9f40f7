#pragma once

#include "weft/data/encode/derived_inputs.h"
#include "weft/models/step/dataset_arrays.h"
#include "weft/runtime/random.h"

namespace weft {

/// One row of a Dataset.
struct RowOf {
  const Dataset& data;
  u64 row;
};

/// Encoded rows that are put together one at a time. The schema must outlive it.
class HeldRows {
 public:
  explicit HeldRows(const Schema& schema) : state_(&schema.state()) {}

  void add(RowOf source);
  /// Adds it with other ids in one of its bags.
  void add_with_bag(RowOf source, u64 bag, std::span<const u32> ids);
  /// Adds `own`, but with the input columns that `swapped` marks taken from `other`.
  void add_mixed(RowOf own, RowOf other, const std::vector<char>& swapped);
  /// Recomputes what follows from several columns, after add_mixed().
  void derive(Threads& threads);
  /// Valid until the next change.
  Dataset view() const { return arrays_.view(); }

 private:
  void add_but_bags(RowOf source);

  const Schema::State* state_;
  DatasetArrays arrays_;
};

/// An even random sample of any number of rows, in their order. It does not depend on how they are
/// cut into chunks.
class RowSample {
 public:
  RowSample(const Schema& schema, u64 most, u64 seed)
      : schema_(schema), rows_(schema), most_(most), random_(seed) {}

  void offer(const Dataset& rows);
  /// Valid until the next offer.
  Dataset rows();

 private:
  void thin_out();

  const Schema& schema_;
  HeldRows rows_;
  u64 most_;
  Random random_;
  u64 offered_ = 0;
  u64 largest_draw_ = ~u64{0};  ///< The rows with the least draws are the sample.
  std::vector<u64> draws_;
};

}  // namespace weft
