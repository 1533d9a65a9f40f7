#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/data/dataset.h"

namespace weft {

class RankedScores;

/// A log loss takes no probability for less than this.
constexpr double kSmallestProbability = 1e-15;

/// What does not apply to the task, or is undefined on these rows, is empty.
struct WEFT_API Metrics {
  u64 rows = 0;
  std::optional<double> auc;
  std::optional<double> log_loss;
  std::optional<double> accuracy;
  std::optional<double> rmse;
  std::optional<double> mae;
  std::optional<double> pr_auc;  ///< The average precision.
  /// The mean of the training loss, unless that is just the log loss or the squared error.
  std::optional<double> loss;
  /// Those of other losses, and as TARGET.NAME those of each of several targets.
  std::vector<std::pair<std::string, double>> others;

  /// What early stopping lowers: `loss`, the log loss, or the RMSE.
  double objective() const { return loss.value_or(log_loss.value_or(rmse.value_or(0))); }
  const char* objective_name() const { return loss ? "loss" : log_loss ? "log_loss" : "rmse"; }
  /// In the units of an epoch's training loss.
  double mean_loss() const { return loss || log_loss ? objective() : objective() * objective(); }
  /// The metrics that are there, by their names in JSON.
  std::vector<std::pair<std::string, double>> named() const;
  std::optional<double> find(std::string_view name) const;
};

/// Gathers metrics over any number of rows, weighted if the data has weights. AUC is exact, with
/// ties counting half. Past half a million rows it keeps 16 bytes for each in a temporary file.
class WEFT_API MetricsAccumulator {
 public:
  /// Regression errors are multiplied by `target_scale`.
  explicit MetricsAccumulator(Task task, double target_scale = 1)
      : task_(task), target_scale_(target_scale) {}

  /// `predictions` is what a Predictor gives for `data`.
  void add(std::span<const double> predictions, const Dataset& data);
  Metrics finish();

 private:
  /// The ROC curve's, and the average precision.
  std::optional<std::pair<double, double>> area_under_curve();

  Task task_;
  double target_scale_;
  u64 rows_ = 0;
  double weight_ = 0;
  double loss_ = 0;
  double correct_ = 0;
  double absolute_error_ = 0;
  std::shared_ptr<RankedScores> ranked_;  ///< Copies share it until one of them changes it.
};

}  // namespace weft
