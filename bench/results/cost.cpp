#include "weft/bench/results/cost.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "weft/bench/results/verdict.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

void check_prices(const Prices& prices) {
  require(prices.working_hours() > 0 && prices.working_hours() <= 24,
          "--hours-per-day must be above 0 and at most 24, not {}", prices.working_hours());
  constexpr double kLargest = 1e15;
  const auto check = [&](const char* flag, double amount) {
    require(amount >= 0 && amount <= kLargest, "{} must be from 0 to {:g}, not {}", flag, kLargest,
            amount);
  };
  check("--electricity", prices.electricity.value_or(0));
  for (const auto& [flag, unnamed, named] :
       {std::tuple("--purchase", prices.purchase, prices.named_purchase),
        std::tuple("--watts", prices.watts, prices.named_watts),
        std::tuple("--rent", prices.rent, prices.named_rent)}) {
    check(flag, unnamed.value_or(0));
    for (const auto& entry : named) check(flag, entry.second);
  }
  for (const auto& [flag, count] : {std::pair("--trainings-per-day", prices.trainings_a_day),
                                    std::pair("--epochs", prices.epochs)}) {
    require(count.value_or(1) >= 1e-6 && count.value_or(1) <= 1e9,
            "{} must be above 0 and at most 1e9, not {}", flag, count.value_or(1));
  }
  require(prices.trainings_a_day || !prices.epochs,
          "--like and --epochs say how long a training is, so give --trainings-per-day too");
  const double slowdown = prices.rented_slowdown.value_or(1);
  require(slowdown > 0 && std::isfinite(slowdown), "--rented-slowdown must be above 0");
  require(prices.life_years > 0 && prices.life_years <= 100,
          "--life-years must be above 0 and at most 100, not {}", prices.life_years);
  require(prices.electricity || (!prices.watts && prices.named_watts.empty()),
          "--watts and --electricity go together");
  require(prices.any(), "give --purchase, --rent, or --watts and --electricity");
  require(!prices.rented_slowdown || !(prices.named() || prices.trainings_a_day),
          "--rented-slowdown is for two prices with no names; named result sets and "
          "--trainings-per-day use measured speeds");
}

/// A file or a label covers a machine's CPU too, so a name that matches any GPU means the GPUs
/// alone.
std::map<const ResultSet*, double> amounts_by_run(const std::vector<ResultSet>& runs,
                                                  const NamedAmounts& amounts, const char* flag) {
  require(amounts.empty() || !runs.empty(), "{} names devices, so give their result files", flag);
  std::map<const ResultSet*, double> by_run;
  for (const auto& [name, amount] : amounts) {
    std::vector<const ResultSet*> chosen = choose_result_sets(runs, name);
    const auto is_cpu = [](const ResultSet* run) { return !run->results.front().gpu; };
    if (!std::ranges::all_of(chosen, is_cpu)) std::erase_if(chosen, is_cpu);
    for (const ResultSet* run : chosen) {
      const bool is_new = by_run.emplace(run, amount).second;
      require(is_new, "{} has two amounts for '{}'; the second is that of {}", flag,
              printable(run->name), shown(name));
    }
  }
  return by_run;
}

/// A price with no name is for `owned` or `rented`, or for any run if that is null.
std::vector<Offer> offers_for(const std::vector<ResultSet>& runs, const Prices& prices,
                              const ResultSet* owned, const ResultSet* rented) {
  const auto purchases = amounts_by_run(runs, prices.named_purchase, "--purchase");
  const auto draws = amounts_by_run(runs, prices.named_watts, "--watts");
  const auto rents = amounts_by_run(runs, prices.named_rent, "--rent");
  std::vector<Offer> offers;
  for (const ResultSet& run : runs) {
    const auto amount = [&](const std::map<const ResultSet*, double>& named, Figure other,
                            bool applies) {
      return named.contains(&run) ? named.at(&run) : applies ? other : Figure();
    };
    const bool at_home = owned == nullptr || owned == &run;
    const Figure purchase = amount(purchases, prices.purchase, at_home);
    const bool draws_power = purchase || (at_home && purchases.empty());
    const Figure watts = amount(draws, prices.watts, draws_power);
    const bool only_power_priced =
        !prices.purchase && !prices.rent && purchases.empty() && rents.empty();
    const bool metered = only_power_priced && at_home && run.highest(&Result::power_watts) > 0;
    if (purchase || watts || metered) offers.push_back({run.name, purchase, watts});
    if (const Figure rent = amount(rents, prices.rent, rented == nullptr || rented == &run))
      offers.push_back({.run = run.name, .rent = rent});
  }
  return offers;
}

/// The training of some work in the way that is fastest on this device: alone, or many at once.
const Result* fastest_training(const ResultSet& run, const std::string& fingerprint) {
  const Result* fastest = nullptr;
  for (const Result& result : run.results) {
    if (!result.timed() || !result.epoch_seconds || result.fingerprint != fingerprint) continue;
    if (fastest == nullptr || result.epoch_seconds < fastest->epoch_seconds) fastest = &result;
  }
  return fastest;
}

/// With what was measured, and no money yet.
Bill measured_bill(const Offer& offer, const Result& result, const Prices& prices) {
  Bill bill{.offer = offer,
            .epoch_seconds = result.epoch_seconds.value_or(0),
            .uncertainty = step_allowing_disturbance(result).times(1 / step_of(result).value),
            .jobs = result.spec.jobs,
            .disturbed = result.disturbed,
            .host_bound = result.host_bound};
  // A day's work runs on a hot device.
  if (result.sustained_speed_high.value_or(1) < 1 / kTieFactor)
    bill.epoch_seconds /= result.sustained_speed.value_or(1);
  if (!offer.rent) bill.watts = offer.watts ? offer.watts : result.power_watts;
  Figure epochs = prices.epochs ? prices.epochs : result.training_epochs;
  if (epochs && prices.model_rows > 0 && result.spec.workload == kLikeWorkload)
    *epochs *= static_cast<double>(prices.model_rows) / std::max<u64>(result.spec.samples, 1);
  if (epochs > 0.0 && prices.trainings_a_day) bill.training_seconds = *epochs * bill.epoch_seconds;
  return bill;
}

/// The geometric mean of the cases that every offer timed, if there are several.
std::optional<CostRanking> mean_ranking(std::vector<CostRanking> cases, std::size_t offers) {
  std::erase_if(cases, [&](const CostRanking& ranking) { return ranking.bills.size() < offers; });
  if (cases.size() < 2) return std::nullopt;
  CostRanking mean{fmt::format("geometric mean of {} cases", cases.size()), {}, true};
  for (std::size_t i = 0; i < offers; ++i) {
    Bill bill{
        .offer = cases[0].bills[i].offer, .epoch_seconds = 1, .training_seconds = 1, .watts = 1};
    const auto include = [&](Figure product, Figure factor) {
      return product && factor ? *product * std::pow(*factor, 1.0 / cases.size()) : Figure();
    };
    std::vector<Interval> uncertainties;
    for (const CostRanking& ranking : cases) {
      const Bill& part = ranking.bills[i];
      bill.epoch_seconds = include(bill.epoch_seconds, part.epoch_seconds).value_or(0);
      bill.training_seconds = include(bill.training_seconds, part.training_seconds);
      bill.watts = include(bill.watts, part.watts);
      uncertainties.push_back(part.uncertainty);
      bill.disturbed |= part.disturbed;
      bill.host_bound |= part.host_bound;
    }
    bill.uncertainty = geometric_mean(uncertainties);
    mean.bills.push_back(std::move(bill));
  }
  return mean;
}

constexpr double kDaysInMonth = 365.0 / 12;

/// The bill for a day's work of so many hours.
Bill priced(Bill bill, double hours_a_day, const Prices& prices) {
  const Offer& offer = bill.offer;
  if (bill.watts && prices.electricity) bill.electricity = *bill.watts / 1000 * *prices.electricity;
  const double running = offer.rent.value_or(bill.electricity.value_or(0));
  const double purchase = offer.purchase.value_or(0);
  const double hours = hours_a_day * kDaysInMonth;
  bill.hours_a_day = hours_a_day;
  bill.cards = std::ceil(hours_a_day / prices.longest_day());
  bill.monthly = purchase * bill.cards / (12 * prices.life_years) + running * hours;
  bill.per_hour =
      prices.trainings_a_day ? bill.monthly / hours : purchase / prices.life_hours() + running;
  return bill;
}

void price_and_sort(std::vector<Bill>& bills, const Prices& prices) {
  const double least_seconds = std::ranges::min(bills, {}, &Bill::epoch_seconds).epoch_seconds;
  double least_rent = HUGE_VAL;
  for (Bill& bill : bills) {
    const double hours = prices.trainings_a_day
                             ? *prices.trainings_a_day * bill.training_seconds.value_or(0) / 3600
                             : prices.working_hours() * (bill.epoch_seconds / least_seconds);
    bill = priced(bill, hours, prices);
    const auto cost_at = [&](double slowdown) {
      return prices.trainings_a_day ? priced(bill, hours * slowdown, prices).monthly
                                    : 1000 * bill.epoch_cost() * slowdown;
    };
    const Interval& time = bill.uncertainty;
    bill.cost = time.bounded() ? Interval{cost_at(1), cost_at(time.low), cost_at(time.high)}
                               : Interval{cost_at(1)};
    if (bill.offer.rent) least_rent = std::min(least_rent, bill.monthly);
  }
  for (Bill& bill : bills) {
    if (!prices.trainings_a_day || bill.offer.purchase <= 0.0 || least_rent == HUGE_VAL) continue;
    const double saved =
        least_rent - bill.electricity.value_or(0) * bill.hours_a_day * kDaysInMonth;
    bill.break_even_months =
        saved > 0 ? bill.offer.purchase.value_or(0) * bill.cards / saved : HUGE_VAL;
  }
  std::ranges::stable_sort(
      bills, {}, [](const Bill& bill) { return std::pair(!bill.keeps_up(), bill.cost.value); });
}

std::vector<CostRanking> rank_offers(const std::vector<ResultSet>& runs,
                                     const std::vector<Offer>& offers, const Prices& prices) {
  if (offers.empty()) return {};
  std::vector<CostRanking> rankings;
  std::set<std::string> ranked;
  const Comparison comparison = compare(runs);
  for (Comparison::Work work : comparison.works) {
    if (!ranked.insert(work.fingerprint).second) continue;
    work.spec.jobs = 0;
    CostRanking ranking{comparison.name_of(work)};
    for (const Offer& offer : offers) {
      const Result* result =
          fastest_training(*std::ranges::find(runs, offer.run, &ResultSet::name), work.fingerprint);
      if (result == nullptr) continue;
      const Bill bill = measured_bill(offer, *result, prices);
      if (bill.training_seconds || !prices.trainings_a_day) ranking.bills.push_back(bill);
    }
    if (!ranking.bills.empty()) rankings.push_back(std::move(ranking));
  }
  if (auto mean = mean_ranking(rankings, offers.size()))
    rankings.insert(rankings.begin(), std::move(*mean));
  for (CostRanking& ranking : rankings) price_and_sort(ranking.bills, prices);
  return rankings;
}

const ResultSet* the_result_set(const std::vector<ResultSet>& runs, const std::string& choice,
                                const char* flag) {
  if (choice.empty()) return nullptr;
  const std::vector<const ResultSet*> chosen = choose_result_sets(runs, choice);
  if (chosen.size() > 1) {
    fail(ErrorCode::invalid_argument, "{} {} matches several result sets, such as '{}' and '{}'",
         flag, choice, printable(chosen[0]->name), printable(chosen[1]->name));
  }
  return chosen.front();
}

BreakEven break_even(const Prices& prices, double owned_per_hour, double rented_slowdown) {
  BreakEven even{.rented_slowdown = rented_slowdown};
  const double saved_per_hour = prices.rent.value_or(0) * rented_slowdown - owned_per_hour;
  if (saved_per_hour <= 0) return even;
  const double hours = prices.purchase.value_or(0) / saved_per_hour;
  even.hours = hours;
  even.days = hours / prices.working_hours();
  return even;
}

}  // namespace

std::optional<Interval> cost_ratio(const Bill& bill, const CostRanking& ranking) {
  const Bill& cheapest = ranking.bills.front();
  if (!bill.keeps_up() || cheapest.cost.value <= 0) return {};
  return &bill == &cheapest ? Interval{1} : ratio_of(bill.cost, cheapest.cost);
}

CostReport work_out_costs(const std::vector<ResultSet>& runs, const Prices& prices) {
  check_prices(prices);
  const ResultSet* owned = the_result_set(runs, prices.owned, "--owned");
  const ResultSet* rented = the_result_set(runs, prices.rented, "--rented");
  if (runs.size() == 2 && !prices.named() && (prices.watts || prices.purchase) && prices.rent) {
    if (owned == nullptr) owned = &runs[rented == &runs[0] ? 1 : 0];
    if (rented == nullptr) rented = &runs[owned == &runs[1] ? 0 : 1];
  }

  CostReport report;
  Figure watts = prices.watts;
  if (!watts && owned != nullptr && owned->highest(&Result::power_watts) > 0)
    watts = owned->highest(&Result::power_watts);
  if (watts && prices.electricity && prices.named_watts.empty())
    report.owned_per_hour = *watts / 1000 * *prices.electricity;
  const double owned_per_hour = report.owned_per_hour.value_or(0);
  const auto is_metered = [](const ResultSet& run) {
    return run.highest(&Result::power_watts) > 0;
  };
  require(!prices.electricity || prices.watts || !prices.named_watts.empty() ||
              std::ranges::any_of(runs, is_metered),
          "--electricity needs --watts, since no result has a measured power");
  const std::vector<Offer> offers = offers_for(runs, prices, owned, rented);
  report.rankings = rank_offers(runs, offers, prices);
  require(!prices.trainings_a_day || !report.rankings.empty(),
          "--trainings-per-day needs the length of a training: give results of `weft bench --like "
          "MODEL`, or results of training with --like MODEL or --epochs N");
  for (const ResultSet& run : runs) {
    if (std::ranges::count(offers, run.name, &Offer::run) == 0) report.unpriced.push_back(run.name);
  }
  if (!prices.purchase || !prices.rent || prices.named() || prices.trainings_a_day) return report;

  report.raw = break_even(prices, owned_per_hour, 1);
  Figure slowdown = prices.rented_slowdown;
  report.adjustment = slowdown ? "" : "name two result sets with --owned and --rented";
  if (!slowdown && owned != nullptr && rented != nullptr) {
    const std::optional<Summary> speed = mean_speed(*owned, *rented);
    if (speed) slowdown = speed->mean.value;
    report.adjustment = fmt::format(
        "{}; owned {}; rented {}",
        speed ? fmt::format("{}, measured on {}{}", factor_text(speed->mean),
                            counted(speed->cases, "case"), speed->disturbed ? ", disturbed" : "")
              : "the owned and the rented device timed no work in common",
        owned->name, rented->name);
  }
  if (slowdown) report.adjusted = break_even(prices, owned_per_hour, *slowdown);
  return report;
}

}  // namespace weft::bench
