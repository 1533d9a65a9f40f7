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

/// For each of Schema::needed_columns(), its share in how much the predictions for the model's
/// background rows change when one column is permuted. It needs no data, and is rough.
WEFT_API std::vector<double> prediction_changes(const Model& model);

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

struct WordEffect {
  std::string word;
  double effect = 0;  ///< The prediction, less that for the text without this word.
};

/// What the words of one text do to its row's prediction.
class WEFT_API WordEffects {
 public:
  /// `text` is the cell that `row` had in `column`, which is one of Schema::text_columns().
  WordEffects(const Model& model, const Dataset& rows, u64 row, std::string_view column,
              std::string_view text);

  /// The words that move that value of the prediction most, either way.
  std::vector<WordEffect> strongest(u64 value, u64 count) const;

 private:
  u64 width_;
  std::vector<std::string> words_;
  std::vector<double> predictions_;  ///< For the whole text, and then without each word.
};

}  // namespace weft
