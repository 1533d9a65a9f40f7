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
  double hours = 365 * prices.working_hours();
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

/// A bar for each offer, as long as its cost.
std::string ranking_card(const ReportInput& input, const CostRanking& ranking) {
  double most = 0;
  for (const Bill& bill : ranking.bills) most = std::max(most, bill.cost.value);
  std::string rows;
  for (const Bill& bill : ranking.bills) {
    const std::string notes = bill_notes(bill);
    const std::string name = bill.offer.name() + (notes.empty() ? "" : " (" + notes + ")");
    rows += html::element("h4", "", html::escaped(name));
    if (!bill.keeps_up()) continue;
    const double cost = bill.cost.value;
    const std::optional<Interval> ratio = cost_ratio(bill, ranking);
    rows +=
        html::element("span", "track",
                      html::bar(input.colour_of(bill.offer.run), most > 0 ? cost / most : 0, name));
    rows += html::element("span", "", as_money(cost));
    rows += html::element("span", "", ratio ? factor_text(*ratio) : "");
  }
  return html::card(ranking.work, html::element("div", "bars", rows));
}

/// What the day's work has cost after so many months.
std::string spending_card(const ReportInput& input, const CostRanking& ranking) {
  const double months = 12 * input.prices.life_years;
  Chart chart{.x = {"months", Chart::Scale::linear}, .y = {"total cost", Chart::Scale::linear}};
  for (const Bill& bill : ranking.bills) {
    if (!bill.keeps_up()) continue;
    const double total = bill.monthly * months;
    chart.series.push_back({bill.offer.name(),
                            input.colour_of(bill.offer.run),
                            {{0, bill.offer.purchase.value_or(0) * bill.cards},
                             {months, total, 0, as_money(total) + " in all"}},
                            bill.offer.rent ? Chart::Line::dashed : Chart::Line::solid});
  }
  const std::string work =
      input.prices.trainings_a_day
          ? ""
          : fmt::format(" Each does in a day what the fastest does in {:g} hours.",
                        input.prices.working_hours());
  return html::card("Over the life: " + ranking.work,
                    chart_html(std::move(chart)) + html::note("Dashes are rent." + work));
}

}  // namespace

std::string cost_section(const ReportInput& input) {
  if (!input.prices.any()) {
    return html::note(
        "To rank the devices by cost, give `weft report` your prices: --purchase, --watts, "
        "--electricity and --rent, and --trainings-per-day for a monthly bill.");
  }
  const CostReport& costs = input.costs;
  const std::vector<std::string> lines = cost_lines(costs, input.prices);
  std::string summary = break_even_chart(input.prices, costs);
  if (!lines.empty()) summary += html::card("At your prices", html::list(lines));
  if (costs.rankings.empty()) return html::cards(summary);
  std::string others;
  for (const CostRanking& ranking : std::span(costs.rankings).subspan(1))
    others += ranking_card(input, ranking);
  const CostRanking& first = costs.rankings.front();
  return html::note(input.prices.trainings_a_day ? "The bill for a month, cheapest first."
                                                 : "The cost of 1,000 epochs, cheapest first.") +
         html::cards(ranking_card(input, first) + spending_card(input, first) + summary) +
         html::table(cost_table({.rankings = {first}}, input.prices)) +
         (others.empty()
              ? ""
              : html::folded("Each case",
                             html::cards(others) + html::table(cost_table(costs, input.prices))));
}

}  // namespace weft::bench
