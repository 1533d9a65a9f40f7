#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/bench/results/compare.h"

namespace weft::bench {

/// Amounts for the runs that each name matches.
using NamedAmounts = std::vector<std::pair<std::string, double>>;

/// The user's prices, in any one currency, and their work. A figure with no name stands for any run
/// without its own.
struct Prices {
  Figure purchase;
  Figure watts;
  Figure electricity;  ///< For a kilowatt-hour.
  Figure rent;         ///< For an hour.
  /// The hours that a device works or, with `trainings_a_day`, the most that it may.
  Figure hours_a_day;
  /// How many times as long the rented device takes, if no results are to say so.
  Figure rented_slowdown;
  std::string owned;   ///< These two choose among the runs. Without them, of two runs the first is
  std::string rented;  ///< owned and the second rented.

  NamedAmounts named_purchase;
  NamedAmounts named_watts;
  NamedAmounts named_rent;
  double life_years = 3;

  /// Without it, a day's work is what the fastest device does in its hours.
  Figure trainings_a_day;
  Figure epochs;       ///< Of one training, in place of what the results say,
  u64 model_rows = 0;  ///< and the rows in one for the workload "like", if they are known.

  bool named() const {
    return !named_purchase.empty() || !named_watts.empty() || !named_rent.empty();
  }
  bool any() const { return purchase || watts || electricity || rent || named(); }
  double working_hours() const { return hours_a_day.value_or(8); }
  double longest_day() const { return trainings_a_day ? hours_a_day.value_or(24) : 24; }
  double life_hours() const { return life_years * 365 * working_hours(); }
};

/// When buying has cost as much as renting, in hours of the owned device's work.
struct BreakEven {
  double rented_slowdown = 1;
  Figure hours;  ///< Absent if renting is always cheaper.
  Figure days;
};

/// One way to have one run's device.
struct Offer {
  std::string run;
  Figure purchase;
  Figure watts;  ///< As the user gave them.
  Figure rent;

  std::string terms() const { return rent ? "rented" : purchase ? "bought" : "owned"; }
  std::string name() const { return run + ", " + terms(); }
};

/// What some work costs under one offer.
struct Bill {
  Offer offer;
  double epoch_seconds = 0;
  Interval uncertainty{1};  ///< Of that time, as factors on it.
  Figure training_seconds;
  Figure watts;
  u64 jobs = 0;  ///< The networks at once with which the device was fastest.
  bool disturbed = false;
  bool host_bound = false;

  Figure electricity;   ///< For an hour.
  double per_hour = 0;  ///< Of work, with the purchase spread over the life.
  double hours_a_day = 0;
  double cards = 0;
  double monthly = 0;
  /// What it is ranked by: a month with `trainings_a_day`, and else 1,000 epochs.
  Interval cost;
  Figure break_even_months;  ///< Against the cheapest rent. Infinite if that is always cheaper.

  double epoch_cost() const { return epoch_seconds / 3600 * per_hour; }
  /// More of a device can be bought or rented, but not had for nothing.
  bool keeps_up() const { return cards <= 1 || offer.rent || offer.purchase > 0.0; }
};

/// The offers that timed some work: those that keep up with it, cheapest first, and then the rest.
struct CostRanking {
  std::string work;
  std::vector<Bill> bills;
  bool is_mean = false;
};

struct CostReport {
  Figure owned_per_hour;
  std::optional<BreakEven> raw;  ///< As if both were equally fast.
  std::optional<BreakEven> adjusted;
  std::string adjustment;  ///< Where the slowdown comes from, or why there is none.
  /// One for each training case. If all offers timed several, their geometric mean comes first.
  std::vector<CostRanking> rankings;
  std::vector<std::string> unpriced;  ///< Runs.
};

CostReport work_out_costs(const std::vector<ResultSet>& runs, const Prices& prices);

/// Three significant digits, and at least cents.
std::string as_money(Figure amount);
/// How many times the cheapest one's cost a bill is. Absent where that says nothing.
std::optional<Interval> cost_ratio(const Bill& bill, const CostRanking& ranking);
/// "8 at once, disturbed", or nothing.
std::string bill_notes(const Bill& bill);
/// One sentence on the first ranking, or nothing.
std::string cost_verdict(const CostReport& report, const Prices& prices);
TextTable cost_table(const CostReport& report, const Prices& prices);
/// What the ranking assumes, and a sentence for each break-even.
std::vector<std::string> cost_lines(const CostReport& report, const Prices& prices);
std::string cost_json(const CostReport& report, const Prices& prices);

}  // namespace weft::bench
