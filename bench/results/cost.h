#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/bench/results/compare.h"

namespace weft::bench {

/// Amounts for the runs that each name matches.
using NamedAmounts = std::vector<std::pair<std::string, double>>;

/// The user's prices, in any one currency. A figure with no name stands for any run without its
/// own.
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

  NamedAmounts named_purchase;
  NamedAmounts named_watts;
  NamedAmounts named_rent;
  double life_years = 3;

  bool named() const {
    return !named_purchase.empty() || !named_watts.empty() || !named_rent.empty();
  }
  bool any() const { return purchase || watts || electricity || rent || named(); }
  double life_hours() const { return life_years * 365 * hours_a_day; }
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

/// One way to have one run's device.
struct Offer {
  std::string run;
  Figure purchase;
  Figure electricity;  ///< For an hour.
  Figure rent;
  double per_hour = 0;  ///< With the purchase spread over the life.

  std::string terms() const { return rent ? "rented" : purchase ? "bought" : "owned"; }
};

/// The offers that timed some work, cheapest first.
struct CostRanking {
  struct Entry {
    Offer offer;
    double epoch_seconds = 0;
    bool host_bound = false;

    double epoch_cost() const { return epoch_seconds / 3600 * offer.per_hour; }
  };

  std::string work;
  std::vector<Entry> entries;
};

struct CostReport {
  Figure owned_per_hour;
  std::optional<BreakEven> raw;  ///< As if both were equally fast.
  std::optional<BreakEven> adjusted;
  std::string adjustment;  ///< Where the slowdown comes from, or why there is none.
  std::vector<EpochCost> epochs;
  std::vector<Offer> offers;
  /// One for each training case. If all offers timed several, their geometric mean comes first.
  std::vector<CostRanking> rankings;
  std::vector<std::string> unpriced;  ///< Runs.
};

CostReport work_out_costs(const std::vector<ResultSet>& runs, const Prices& prices);

/// Three significant digits, and at least cents.
std::string as_money(Figure amount);
TextTable cost_table(const CostReport& report);
/// What the ranking assumes, and a sentence for each break-even.
std::vector<std::string> cost_lines(const CostReport& report, const Prices& prices);
std::string cost_json(const CostReport& report, const Prices& prices);

}  // namespace weft::bench
