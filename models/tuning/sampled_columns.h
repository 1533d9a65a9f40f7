#pragma once

#include "weft/data/encode/crosses.h"
#include "weft/models/tuning/additive_fit.h"

namespace weft {

/// One row from each of `count` equal runs.
std::vector<u64> sampled_rows(u64 rows, u64 count);

/// The strongest columns of a sample of the training rows, and a fit of one effect for each, beyond
/// which a combination of columns must show evidence.
class SampledColumns {
 public:
  struct Column {
    std::string name;
    CrossInput input;
    bool is_numeric = false;
    bool is_binned = false;  ///< A number with more values than it gets bins.
    Grouping grouping;
    double alone = 0;     ///< Its evidence before the fit.
    double leftover = 0;  ///< What the fit has left of it, as of weigh_leftovers().
  };
  /// Rising indices of columns.
  using Combination = std::vector<u32>;

  /// The data must outlive it. `value` says which of the TargetValues is fitted.
  SampledColumns(const TrainingData& data, u64 value, Threads& threads);

  const std::vector<Column>& columns() const { return columns_; }
  AdditiveFit& fit() { return fit_; }

  void weigh_leftovers();
  /// For the combination's own effects: what is left of its columns' is no credit to it.
  double evidence_beyond_columns(const Combination& combination, const Grouping& grouping) const;

  Grouping grouping_of(CrossInput input) const;
  Grouping grouping_of(const Combination& combination) const;
  std::string name_of(const Combination& combination) const;
  bool is_all_numeric(const Combination& combination) const;
  bool has_bins(const Combination& combination) const;
  /// Each way to add a column that has not been asked for before.
  std::vector<Combination> new_extensions(const Combination& base);

 private:
  const TrainingData& data_;
  Threads& threads_;
  std::vector<Column> columns_;
  std::vector<u64> rows_;
  AdditiveFit fit_;
  std::vector<Combination> proposed_;
};

}  // namespace weft
