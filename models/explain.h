#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "weft/models/model.h"

// Which input columns a model leans on, over many rows and for each one.
namespace weft {

struct ImportanceOptions {
  u64 rows = 20000;  ///< Of more, a random sample of so many is used.
  u64 repeats = 5;
  u64 seed = 0;
};

struct ColumnImportance {
  std::string column;
  double importance = 0;  ///< The mean rise of the metric when the column is permuted.
  double spread = 0;      ///< Its standard deviation over the repeats.
};

struct Importances {
  std::string metric;  ///< The name of Metrics::objective().
  u64 rows = 0;
  std::vector<ColumnImportance> columns;  ///< Largest first.
  EncodeSummary input;
};

/// Permutes each input column in turn among rows that have targets.
WEFT_API Importances importance(const Model& model, const Source& source,
                                const ImportanceOptions& options = {});

struct ExplainOptions {
  /// Rows to compare with, of which at most 32 are drawn. Without them it takes the model's own
  /// background or, if it has none, one row whose cells are empty.
  std::optional<Source> background;
  /// Passes through the network for each row. The shares are exact if that allows one for each
  /// subset of the columns and background row, and come from sampled orders of the columns if not.
  u64 evaluations = 1024;
};

/// Splits predictions into Shapley values of the input columns. Many threads may use it at once.
class WEFT_API Explainer {
 public:
  explicit Explainer(Model model, const ExplainOptions& options = {});

  /// Schema::needed_columns().
  const std::vector<std::string>& columns() const;
  /// The background's mean prediction: Model::prediction_width() values.
  const std::vector<double>& base() const;
  bool is_exact() const;

  /// For each row and each value of its prediction, a share for each column. They add up to that
  /// value less its base.
  std::vector<double> explain(const Dataset& rows) const;
  std::vector<double> explain(const Source& source) const;
  /// The same, a row at a time and in little memory.
  void explain(const Dataset& rows,
               const std::function<void(u64 row, std::span<const double> shares)>& take) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace weft
