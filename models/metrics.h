#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/data/dataset.h"

namespace weft {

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
  const char* objective_name() const {
    return loss ? "loss" : log_loss ? "log_loss" : find("ndcg") ? "ndcg" : "rmse";
  }
  /// In the units of an epoch's training loss.
  double mean_loss() const { return loss || log_loss ? objective() : objective() * objective(); }
  /// Those of ranking have none.
  bool has_loss() const { return loss || log_loss || rmse; }
  /// The metrics that are there, by their names in JSON.
  std::vector<std::pair<std::string, double>> named() const;
  std::optional<double> find(std::string_view name) const;
  /// By the metric of that name, and where it is level or the name is empty, by the objective.
  bool is_better_than(const Metrics& other, std::string_view name) const;
};

}  // namespace weft
