#pragma once

#include "weft/models/inference/value_counts.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/metrics.h"

namespace weft {

/// Gathers the metrics of all an objective's targets. It takes standardised predictions.
class Scorer {
 public:
  /// `brief` is what an epoch reports. `full` adds PR-AUC and coverage, and allows baseline().
  enum class Detail { brief, full };

  explicit Scorer(TargetObjective objective, Detail detail = Detail::brief);

  const TargetObjective& objective() const { return objective_; }
  void add(std::span<const double> predictions, const Dataset& rows);
  /// `predictions` are those of all the rows.
  void add_row(std::span<const double> predictions, const Dataset& rows, u64 row);
  Metrics finish();
  /// The metrics of the constant that has the least loss on the same rows.
  Metrics baseline();

 private:
  /// The sums of one target.
  struct Part {
    explicit Part(const TargetObjective::Head& head);

    void add(std::span<const double> predicted, float value, float weight);
    void add_label(u64 label, double probability, float value, float weight);
    void add_class(std::span<const double> probabilities, float label, float weight,
                   const double* class_weights);
    Part of_constant();
    Metrics finish(Detail detail, bool is_alone);

    const TargetObjective::Head* head;
    MetricsAccumulator common;
    std::optional<Metrics> known;  ///< In place of what `common` would say.
    u64 rows = 0;
    double weight = 0;
    double loss = 0;
    std::vector<double> covered;  ///< For each quantile, the weight of the rows at or below it.
    ValueCounts values;
  };

  Metrics combine(std::vector<Part>& parts) const;

  TargetObjective objective_;
  Detail detail_;
  std::vector<Part> parts_;
  u64 rows_ = 0;
  double weight_ = 0;
};

}  // namespace weft
