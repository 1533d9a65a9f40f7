#include "weft/bench/report/sections.h"

#include <fmt/core.h>
#include <algorithm>
#include "weft/support/chart.h"
#include "weft/support/html.h"

namespace weft::bench {
namespace {

std::string break_even_chart(const Prices& prices, const CostReport& costs) {
  std::vector<BreakEven> evens;
  for (const auto& even : {costs.raw, costs.adjusted}) {
    if (even) evens.push_back(*even);
  }
  double hours = 365 * prices.hours_a_day;
  for (const BreakEven& even : evens) hours = std::max(hours, 1.5 * even.hours.value_or(0));
  const auto owning = [&](double after) {
    return prices.purchase.value_or(0) + after * costs.owned_per_hour.value_or(0);
  };
  Chart chart{.x = {"hours of work on the owned device", Chart::Scale::linear},
              .y = {"total cost", Chart::Scale::linear},
              .series = {{"buying", 2, {{0, owning(0)}, {hours, owning(hours)}}}}};
  for (const BreakEven& even : evens) {
    const bool raw = &even == &evens.front();
    Chart::Series renting{raw ? "renting, at equal speed"
                              : fmt::format("renting, {:.3g}× as long", even.rented_slowdown),
                          raw ? 3U : 4U,
                          {{0, 0}},
                          raw ? Chart::Line::dashed : Chart::Line::solid};
    if (const Figure at = even.hours)
      renting.points.push_back(
          {*at, owning(*at), 0, fmt::format("break-even at {:.0f} hours", *at)});
    renting.points.push_back({hours, hours * even.rented_slowdown * prices.rent.value_or(0)});
    chart.series.push_back(std::move(renting));
  }
  return evens.empty() ? "" : html::card("Buying against renting", chart_html(std::move(chart)));
}

std::string offer_name(const Offer& offer) { return offer.run + ", " + offer.terms(); }

/// A bar for each offer, as long as its cost.
std::string ranking_card(const ReportInput& input, const CostRanking& ranking) {
  const double least = ranking.entries.front().epoch_cost();
  const double most = ranking.entries.back().epoch_cost();
  std::string rows;
  for (const CostRanking::Entry& entry : ranking.entries) {
    const std::string name = offer_name(entry.offer) + (entry.host_bound ? ", host-bound" : "");
    const double cost = entry.epoch_cost();
    rows += html::element("h4", "", html::escaped(name));
    rows += html::element(
        "span", "track",
        html::bar(input.colour_of(entry.offer.run), most > 0 ? cost / most : 0, name));
    rows += html::element("span", "", as_money(cost));
    rows += html::element("span", "", least > 0 ? as_factor(cost / least) : "");
  }
  return html::card(ranking.work, html::element("div", "bars", rows));
}

/// What has been paid after so many epochs. A bought device's line ends with its life.
std::string spending_card(const ReportInput& input, const CostRanking& ranking) {
  const auto in_life = [&](const CostRanking::Entry& entry) {
    return input.prices.life_hours() * 3600 / entry.epoch_seconds;
  };
  double most = 0;
  for (const CostRanking::Entry& entry : ranking.entries) {
    if (entry.offer.purchase) most = std::max(most, in_life(entry));
  }
  if (most == 0) return "";
  Chart chart{.x = {"epochs", Chart::Scale::linear}, .y = {"total cost", Chart::Scale::linear}};
  for (const CostRanking::Entry& entry : ranking.entries) {
    const Offer& offer = entry.offer;
    const double first = offer.purchase.value_or(0);
    const double epochs = offer.purchase ? in_life(entry) : most;
    const double last = first + epochs * entry.epoch_seconds / 3600 *
                                    offer.rent.value_or(offer.electricity.value_or(0));
    chart.series.push_back(
        {offer_name(offer),
         input.colour_of(offer.run),
         {{0, first},
          {epochs, last, 0, fmt::format("{} epochs for {}", with_prefix(epochs), as_money(last))}},
         offer.rent ? Chart::Line::dashed : Chart::Line::solid});
  }
  return html::card("Over the life: " + ranking.work,
                    chart_html(std::move(chart)) +
                        html::note("A bought device's line ends with its life. Dashes are rent."));
}

}  // namespace

std::string cost_section(const ReportInput& input) {
  if (!input.prices.any()) {
    return html::note(
        "To rank the devices by cost, give `weft report` your prices: --purchase, --watts, "
        "--electricity and --rent.");
  }
  const CostReport costs = work_out_costs(input.runs, input.prices);
  const std::vector<std::string> lines = cost_lines(costs, input.prices);
  std::string summary = break_even_chart(input.prices, costs);
  if (!lines.empty()) summary += html::card("At your prices", html::list(lines));
  if (costs.rankings.empty()) return html::cards(summary);
  std::string others;
  for (const CostRanking& ranking : std::span(costs.rankings).subspan(1))
    others += ranking_card(input, ranking);
  const CostRanking& first = costs.rankings.front();
  return html::note("The cost of an epoch, cheapest first. Shorter is cheaper.") +
         html::cards(ranking_card(input, first) + spending_card(input, first) + summary) +
         html::cards(others) + html::folded("As a table", html::table(cost_table(costs)));
}

}  // namespace weft::bench
