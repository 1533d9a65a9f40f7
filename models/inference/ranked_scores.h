#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "weft/support/file.h"

namespace weft {

/// The exact AUC of any number of rows, in a few megabytes: beyond those, sorted runs of scores
/// wait in a temporary file. Where none can be written they stay in memory.
class RankedScores {
 public:
  struct Areas {
    double roc;
    double precision_recall;  ///< The precision at each positive row's score, averaged.
  };

  explicit RankedScores(u64 most_held = u64{1} << 19) : most_held_(most_held) {}

  void add(double score, float weight, bool positive);
  /// Ties count half. Empty with one class alone, or with a NaN among the scores.
  std::optional<Areas> areas();

 private:
  struct Row {
    double score;
    float weight;
    u32 positive;
  };
  struct Run {
    u64 offset;
    u64 rows;
  };
  /// Copies share it, and each adds its runs at the end.
  struct Store;

  void spill();
  void for_each_rising(FunctionRef<void(const Row&)> visit) const;

  u64 most_held_;
  std::vector<Row> held_;
  std::shared_ptr<Store> store_;
  std::vector<Run> runs_;
  std::array<double, 2> totals_{};  ///< The weight of the negative rows, and of the positive.
  bool has_nan_ = false;
};

}  // namespace weft
