#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "weft/data/dataset.h"

namespace weft {

/// What training lowers for one target.
struct WEFT_API Loss {
  /// `standard` is the log loss of classes, and the squared error of a number.
  enum class Kind { standard, poisson, tweedie, mae, huber, quantile };

  Kind kind = Kind::standard;
  /// Tweedie's power, Huber's threshold in the target's units, or the quantiles, rising.
  std::vector<double> parameters;

  /// Takes what --loss does, such as "quantile:0.1,0.9".
  static Loss parse(std::string_view text);
  std::string text() const;
  /// Whether the network gives the logarithm of the prediction.
  bool has_log_link() const { return kind == Kind::poisson || kind == Kind::tweedie; }
  /// Whether its best prediction is a quantile, which any rising scale leaves in its place.
  bool follows_order() const { return kind == Kind::mae || kind == Kind::quantile; }
};

/// A column that a model predicts.
struct Target {
  std::string name;
  Task task = Task::binary;
  /// The labels by index; for a binary task the positive one is last. Empty for regression.
  std::vector<std::string> classes;
  /// A regression target is stored as (value - offset) / scale, after any logarithm.
  double offset = 0;
  double scale = 1;
  bool never_negative = false;  ///< Whether predictions below zero are raised to it.
  Loss loss;
  /// Empty, or one for each class. Each label of a multi-label target has two: without and with it.
  std::vector<double> class_weights;
  std::string separator;  ///< Between the labels of a multi-label target.
  std::string labels;     ///< CodedTexts::labels.
  /// If above 0, a value first becomes asinh(value / log_unit): a logarithm that takes zero too.
  double log_unit = 0;

  /// From a regression's value to its place in Dataset::targets, and back.
  double stored(double value) const {
    return ((log_unit > 0 ? std::asinh(value / log_unit) : value) - offset) / scale;
  }
  double value_of(double stored) const {
    const double value = stored * scale + offset;
    return log_unit > 0 ? log_unit * std::sinh(value) : value;
  }

  /// Its values in each row of Dataset::targets.
  u64 width() const { return task == Task::multilabel ? classes.size() : 1; }
  /// Its predictions for each row: a probability for each class, a value for each quantile, or one.
  u64 predictions() const {
    if (loss.kind == Loss::Kind::quantile) return loss.parameters.size();
    return task == Task::regression ? 1 : classes.size();
  }
  /// The network's outputs that stand for those.
  u64 outputs() const { return task == Task::binary ? 1 : predictions(); }
};

/// Whether there is one target, with one value in a row, the standard loss and no class weights.
inline bool is_plain(std::span<const Target> targets) {
  return targets.size() == 1 && targets[0].task != Task::multilabel &&
         targets[0].loss.kind == Loss::Kind::standard && targets[0].class_weights.empty();
}

}  // namespace weft
