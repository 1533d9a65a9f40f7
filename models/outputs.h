#pragma once

#include <span>
#include <string>
#include <vector>

#include "weft/data/schema.h"

// What a model's predictions are called, and the labels that follow from them.
namespace weft {

/// `name` itself for a single target, and TARGET.name for one of several.
WEFT_API std::string output_name(const Schema& schema, const Target& target, std::string_view name);

/// For each value in a row of Model::predict(), target after target: p_CLASS for a probability, q_Q
/// for one of several quantiles, or else prediction.
WEFT_API std::vector<std::string> prediction_names(const Schema& schema);

/// Chooses labels from probabilities.
class WEFT_API Decider {
 public:
  /// Each threshold is X or TARGET=X, for binary and multi-label targets. A probability of at least
  /// X then means the positive class, or that a row has a label. Without one it takes over a half.
  explicit Decider(Schema schema, const std::vector<std::string>& thresholds = {});

  std::optional<double> threshold(u64 target) const { return thresholds_.at(target); }
  /// The indices of the chosen classes, from one row of Model::predict(): one, but for a
  /// multi-label target.
  std::vector<u32> classes(u64 target, std::span<const double> row) const;
  /// Their labels, joined as in the training file.
  std::string label(u64 target, std::span<const double> row) const;

 private:
  Schema schema_;
  std::vector<std::optional<double>> thresholds_;
  std::vector<u64> firsts_;
};

}  // namespace weft
