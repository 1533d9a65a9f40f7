#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/bench/results/compare.h"

namespace weft::bench {

/// The user's prices, in any one currency.
struct Prices {
  Figure purchase;
  Figure watts;
  Figure electricity;  ///< For a kilowatt-hour.
  Figure rent;         ///< For an hour.
  double hours_a_day = 8;
  /// How many times as long the rented device takes, if no results are to say so.
  Figure rented_slowdown;
  std::string owned;   ///< These two choose among the runs. Without them, of two runs the first is
  std::string rented;  ///< owned and the second rented.

  bool any() const { return purchase || watts || electricity || rent; }
};

/// When buying has cost as much as renting, in hours of the owned device's work.
struct BreakEven {
  double rented_slowdown = 1;
  Figure hours;  ///< Absent if renting is always cheaper.
  Figure days;
};

struct EpochCost {
  std::string work;
  std::string run;
  double seconds = 0;
  Figure owned;  ///< Electricity alone.
  Figure rented;
};

struct CostReport {
  Figure owned_per_hour;
  std::optional<BreakEven> raw;  ///< As if both were equally fast.
  std::optional<BreakEven> adjusted;
  std::string adjustment;  ///< Where the slowdown comes from, or why there is none.
  std::vector<EpochCost> epochs;
};

CostReport work_out_costs(const std::vector<Run>& runs, const Prices& prices);

TextTable epoch_cost_table(const CostReport& report);
/// A sentence for each break-even.
std::vector<std::string> break_even_lines(const CostReport& report, const Prices& prices);
std::string cost_json(const CostReport& report);

}  // namespace weft::bench
