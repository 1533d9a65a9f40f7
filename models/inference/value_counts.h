#pragma once

#include <span>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// The weight of each value among any number of rows, in a few megabytes. Past 131,072 distinct
/// values, near ones merge into their mean.
class ValueCounts {
 public:
  struct Count {
    double value;
    double weight;
  };

  void add(float value, double weight);
  std::span<const Count> rising();

 private:
  void merge();

  std::vector<Count> counts_;
  u64 merged_ = 0;        ///< How many there were after the last merge.
  u32 dropped_bits_ = 0;  ///< Values that differ only in so many of a float's last bits are one.
};

}  // namespace weft
