#pragma once

#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// Sorts sampled rows into groups: by one column's value, or by several.
struct Grouping {
  std::vector<u32> group_of;
  u64 groups = 0;
};

Grouping crossed(const Grouping& a, const Grouping& b);

/// A sum of one effect for each group of each grouping, fitted by Newton steps on one grouping at a
/// time: logistic for targets of 0 and 1, least squares for regression.
class AdditiveFit {
 public:
  /// `blocks` rise, or are empty if each row is a block of its own.
  AdditiveFit(std::vector<float> targets, std::vector<float> weights, std::vector<u32> blocks,
              bool logistic);

  /// The grouping must outlive the fit.
  void add(const Grouping& grouping);
  void refit(u64 passes);
  double curvature() const;

  /// The log of the Bayes factor for giving each group a further effect, drawn from the best of a
  /// few normal distributions. Agreement within a block is left out, so that neither outliers nor
  /// groups of one row count, nor what holds for one period or one group of a split.
  double evidence_for(const Grouping& grouping) const;
  /// Lets evidence_for() try a narrower distribution too.
  void count_faint_effects() { precisions_ = 4; }

 private:
  struct Slope {
    float residual;
    float curvature;
  };
  struct Effects {
    const Grouping* grouping;
    std::vector<float> values;
  };

  void step(Effects& effects);
  void linearize();
  void linearize_squares();

  std::vector<float> targets_;
  std::vector<float> weights_;
  std::vector<u32> blocks_;
  bool logistic_;
  u64 precisions_ = 3;
  float unit_ = 1;  ///< Of an effect.
  std::vector<float> scores_;
  std::vector<Slope> slopes_;
  std::vector<Effects> terms_;
};

}  // namespace weft
