#pragma once

#include <array>
#include <vector>

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Holds out one random row from each of as many equal runs as `fraction` asks for. With two rows
/// or more and a fraction above 0, each side gets at least one.
RowSplit split_rows(u64 rows, double fraction, u64 seed);

/// Distinct quantiles, rising from the least to the greatest.
std::vector<float> quantile_knots(std::vector<float> sample);

/// As many knots over the same range, half by rank and half by size. Ranks alone would give a long
/// tail one span, and sizes alone would squeeze everything else into one.
std::vector<float> knots_by_rank_and_size(const std::vector<float>& quantiles);

/// Of a column of numbers, or of one part of a column of dates.
struct ValueSummary {
  u64 missing = 0;
  std::vector<float> knots;     ///< See quantile_knots().
  std::vector<float> frequent;  ///< Exact values that recur, rising.
  std::vector<float> spikes;    ///< Those of them that fill a tenth of the rows.
  double commonest_share = 0;
  bool counts_rows = false;  ///< Each whole number of a range occurs once.
};

/// Of the training rows that have a target.
struct TargetSummary {
  u64 rows = 0;
  std::vector<double> label_weights;  ///< By code. Each row has a weight of 1 on average.
  double mean = 0;                    ///< This and the deviation are weighted.
  double deviation = 0;
  double least = INFINITY;
  std::vector<double> sample;  ///< Values, or the codes of labels.
};

struct ColumnStatistics {
  std::vector<u64> id_counts;  ///< By dictionary code.
  std::array<ValueSummary, kValuePartNames.size()> parts;
  TargetSummary target;
  std::vector<ValueSummary> components;  ///< Of vectors.
};

/// All that a schema is decided from. Held-out rows add nothing to it.
struct Statistics {
  u64 rows = 0;
  std::vector<ColumnStatistics> columns;
  double weight_mean = 1;
  RowSplit held_out;
};

Statistics gather_statistics(const RawTable& table, const RowSplit& held_out, Threads& threads);

}  // namespace weft
