#pragma once

#include <array>

#include "weft/models/inference/sorted_series.h"
#include "weft/models/inference/value_counts.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/metrics.h"

namespace weft {

/// Gathers the metrics of all an objective's targets. It takes standardised predictions. AUC is
/// exact, with ties counting half.
class Scorer {
 public:
  /// `brief` is what an epoch reports. `full` adds PR-AUC and coverage, and allows baseline().
  enum class Detail { brief, full };

  explicit Scorer(TargetObjective objective, Detail detail = Detail::brief);
  /// An empty scorer that shares this one's memory. Finish them in the order they were made.
  Scorer sibling() const { return {objective_, detail_, sorted_}; }

  const TargetObjective& objective() const { return objective_; }
  void add(std::span<const double> predictions, const Dataset& rows);
  /// `predictions` are those of all the rows.
  void add_row(std::span<const double> predictions, const Dataset& rows, u64 row);
  Metrics finish() const { return combine(parts_); }
  /// The metrics of the constant that has the least loss on the same rows.
  Metrics baseline();

 private:
  struct Sorted {
    SortedSeries scores;  ///< Of binary targets and of labels.
    SortedSeries values;  ///< Of regression targets, for the baseline.
  };

  /// The sums of one target.
  struct Part {
    Part(const TargetObjective::Head& head, Sorted& sorted);

    void add(std::span<const double> predicted, float value, float row_weight);
    void add_label(u64 label, double probability, float value, float row_weight);
    void add_class(std::span<const double> probabilities, float label, float row_weight,
                   const double* class_weights);
    /// Its sums had it predicted the best constant.
    Part baseline(Sorted& scratch);
    void add_areas(Metrics& metrics) const;
    Metrics finish(Detail detail, bool is_alone) const;

    const TargetObjective::Head* head;
    Sorted* sorted;
    u32 series;
    u64 rows = 0;
    double weight = 0;
    double loss = 0;
    // Over the predictions that the usual metrics judge: each label's, or the median's.
    double judged = 0;
    double standard_loss = 0;  ///< The log loss, or the squared error.
    double correct = 0;
    double loss_without_log = 0;  ///< Of a target that is learnt as a logarithm.
    double absolute_error = 0;
    std::array<double, 2> ranked{};  ///< The weight of the negatives, and of the positives.
    std::vector<double> covered;     ///< For each quantile, the weight of the rows at or below it.
    ValueCounts classes;  ///< Or else the labels that rows have, which are few of them all.
  };

  Scorer(TargetObjective objective, Detail detail, std::shared_ptr<Sorted> sorted);
  Metrics combine(const std::vector<Part>& parts) const;

  TargetObjective objective_;
  Detail detail_;
  std::shared_ptr<Sorted> sorted_;
  std::vector<Part> parts_;
  u64 rows_ = 0;
  double weight_ = 0;
};

}  // namespace weft
