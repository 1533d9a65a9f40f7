#pragma once

#include <vector>

namespace weft::bench {

struct Spread {
  double mean = 0;
  double sd = 0;  ///< The sample standard deviation; 0 for one value.
};

/// Of the values but the smallest and the largest, where that leaves at least two.
Spread trimmed_spread(std::vector<double> values);

/// The smallest value that at least `share` of the values do not exceed.
double percentile(std::vector<double> values, double share);

/// Whether two means lie within twice their combined standard deviation of each other.
bool within_noise(Spread a, Spread b);

}  // namespace weft::bench
