#include "weft/bench/results/cost.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

void check_prices(const Prices& prices) {
  for (const auto& [name, price] :
       {std::pair("--purchase", prices.purchase), std::pair("--watts", prices.watts),
        std::pair("--electricity", prices.electricity), std::pair("--rent", prices.rent)}) {
    require(price.value_or(0) >= 0 && std::isfinite(price.value_or(0)),
            "{} must be 0 or more, not {}", name, price.value_or(0));
  }
  require(prices.hours_a_day > 0 && prices.hours_a_day <= 24,
          "--hours-per-day must be above 0 and at most 24, not {}", prices.hours_a_day);
  const double slowdown = prices.rented_slowdown.value_or(1);
  require(slowdown > 0 && std::isfinite(slowdown), "--rented-slowdown must be above 0");
  require(prices.life_years > 0 && prices.life_years <= 100,
          "--life-years must be above 0 and at most 100, not {}", prices.life_years);
  require((prices.watts || !prices.named_watts.empty()) == prices.electricity.has_value(),
          "--watts and --electricity go together");
  require(prices.any(), "give --purchase, --rent, or --watts and --electricity");
  require(
      !prices.named() || !prices.rented_slowdown,
      "--rented-slowdown is for two prices with no names; named result sets have measured speeds");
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
    const Figure watts = amount(draws, prices.watts, purchase || (at_home && purchases.empty()));
    if (purchase || watts) {
      Offer offer{.run = run.name, .purchase = purchase};
      if (watts) offer.electricity = *watts / 1000 * prices.electricity.value_or(0);
      offer.per_hour = purchase.value_or(0) / prices.life_hours() + offer.electricity.value_or(0);
      offers.push_back(std::move(offer));
    }
    if (const Figure rent = amount(rents, prices.rent, rented == nullptr || rented == &run))
      offers.push_back({.run = run.name, .rent = rent, .per_hour = *rent});
  }
  return offers;
}

/// The geometric mean of the cases that every offer timed, if there are several.
std::optional<CostRanking> mean_ranking(std::vector<CostRanking> cases, std::size_t offers) {
  std::erase_if(cases, [&](const CostRanking& ranking) { return ranking.entries.size() < offers; });
  if (cases.size() < 2) return std::nullopt;
  CostRanking mean{fmt::format("geometric mean of {} cases", cases.size()), cases[0].entries};
  for (std::size_t i = 0; i < offers; ++i) {
    double logarithms = 0;
    for (const CostRanking& ranking : cases) {
      logarithms += std::log(ranking.entries[i].epoch_seconds);
      mean.entries[i].host_bound |= ranking.entries[i].host_bound;
    }
    mean.entries[i].epoch_seconds = std::exp(logarithms / static_cast<double>(cases.size()));
  }
  return mean;
}

std::vector<CostRanking> rank_offers(const std::vector<ResultSet>& runs,
                                     const std::vector<Offer>& offers) {
  if (offers.empty()) return {};
  std::vector<CostRanking> rankings;
  const Comparison comparison = compare(runs);
  for (const Comparison::Work& work : comparison.works) {
    CostRanking ranking{comparison.name_of(work)};
    const Result like{.spec = work.spec, .fingerprint = work.fingerprint};
    for (const Offer& offer : offers) {
      const Result* result = std::ranges::find(runs, offer.run, &ResultSet::name)->find(like);
      if (result != nullptr && result->epoch_seconds)
        ranking.entries.push_back({offer, result->epoch_seconds.value_or(0), result->host_bound});
    }
    if (!ranking.entries.empty()) rankings.push_back(std::move(ranking));
  }
  if (auto mean = mean_ranking(rankings, offers.size()))
    rankings.insert(rankings.begin(), std::move(*mean));
  for (CostRanking& ranking : rankings)
    std::ranges::stable_sort(ranking.entries, {}, &CostRanking::Entry::epoch_cost);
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
  even.days = hours / prices.hours_a_day;
  return even;
}

/// The geometric mean over the training cases that both timed, or over all if there are none.
Figure measured_slowdown(const ResultSet& owned, const ResultSet& rented, std::string& adjustment) {
  for (const bool training_only : {true, false}) {
    double logarithms = 0;
    u64 count = 0;
    for (const Result& ours : owned.results) {
      const Result* theirs = rented.find(ours);
      if (!ours.timed() || theirs == nullptr || (training_only && !ours.epoch_seconds)) continue;
      logarithms += std::log(speed_of(ours, *theirs).value);
      adjustment = ++count == 1 ? "measured on " + describe(ours.spec)
                                : fmt::format("the geometric mean of {} measured cases", count);
    }
    if (count > 0) return std::exp(logarithms / static_cast<double>(count));
  }
  adjustment = "the owned and the rented device timed no work in common";
  return {};
}

}  // namespace

CostReport work_out_costs(const std::vector<ResultSet>& runs, const Prices& prices) {
  check_prices(prices);
  const ResultSet* owned = the_result_set(runs, prices.owned, "--owned");
  const ResultSet* rented = the_result_set(runs, prices.rented, "--rented");
  if (runs.size() == 2 && !prices.named() && (prices.watts || prices.purchase) && prices.rent) {
    if (owned == nullptr) owned = &runs[rented == &runs[0] ? 1 : 0];
    if (rented == nullptr) rented = &runs[owned == &runs[1] ? 0 : 1];
  }

  CostReport report;
  const double owned_per_hour = prices.watts.value_or(0) / 1000 * prices.electricity.value_or(0);
  if (prices.watts && prices.named_watts.empty()) report.owned_per_hour = owned_per_hour;
  report.offers = offers_for(runs, prices, owned, rented);
  report.rankings = rank_offers(runs, report.offers);
  for (const ResultSet& run : runs) {
    Figure electricity;
    Figure rent;
    for (const Offer& offer : report.offers) {
      if (offer.run == run.name && offer.rent) rent = offer.rent;
      if (offer.run == run.name && offer.electricity) electricity = offer.electricity;
    }
    if (std::ranges::count(report.offers, run.name, &Offer::run) == 0)
      report.unpriced.push_back(run.name);
    for (const Result& result : run.results) {
      if (!result.timed() || !result.epoch_seconds || !(electricity || rent)) continue;
      EpochCost epoch{describe(result.spec), run.name, result.epoch_seconds.value_or(0)};
      if (electricity) epoch.owned = epoch.seconds / 3600 * *electricity;
      if (rent) epoch.rented = epoch.seconds / 3600 * *rent;
      report.epochs.push_back(std::move(epoch));
    }
  }
  if (!prices.purchase || !prices.rent || prices.named()) return report;

  report.raw = break_even(prices, owned_per_hour, 1);
  Figure slowdown = prices.rented_slowdown;
  report.adjustment = slowdown ? "" : "name two result sets with --owned and --rented";
  if (!slowdown && owned != nullptr && rented != nullptr) {
    slowdown = measured_slowdown(*owned, *rented, report.adjustment);
    report.adjustment += fmt::format("; owned {}; rented {}", owned->name, rented->name);
  }
  if (slowdown) report.adjusted = break_even(prices, owned_per_hour, *slowdown);
  return report;
}

}  // namespace weft::bench
