#include "weft/bench/results/cost.h"

#include <algorithm>
#include <cmath>
#include "weft/bench/results/json_fields.h"

namespace weft::bench {
namespace {

std::string in_words(const BreakEven& even, double hours_a_day) {
  if (!even.hours) return "never; renting costs less than the electricity";
  const double days = even.days.value_or(0);
  return fmt::format("{:.0f} hours, which is {:.0f} days of {:g} hours ({:.2f} years)",
                     even.hours.value_or(0), days, hours_a_day, days / 365);
}

Json ranking_json(const CostRanking& ranking) {
  Json json{{"case", ranking.work}};
  for (const CostRanking::Entry& entry : ranking.entries) {
    const JsonWriter write{json["ranking"].emplace_back(Json::object())};
    write("run", entry.offer.run), write("terms", entry.offer.terms());
    write("purchase", entry.offer.purchase), write("electricity_per_hour", entry.offer.electricity);
    write("cost_per_hour", entry.offer.per_hour), write("epoch_seconds", entry.epoch_seconds);
    write("epoch_cost", entry.epoch_cost()), write("host_bound", entry.host_bound);
  }
  return json;
}

std::vector<std::string> ranking_lines(const CostReport& report, const Prices& prices) {
  std::vector<std::string> lines;
  std::vector<std::string> unpowered;
  bool any_bought = false;
  for (const Offer& offer : report.offers) {
    any_bought = any_bought || offer.purchase;
    if (offer.purchase && !offer.electricity) unpowered.push_back(offer.run);
  }
  if (any_bought) {
    lines.push_back(fmt::format(
        "A purchase is spread over {:g} years at {:g} hours a day, which is {:.0f} hours of work.",
        prices.life_years, prices.hours_a_day, prices.life_hours()));
  }
  if (!unpowered.empty())
    lines.push_back("Electricity is left out for want of --watts: " + listed(unpowered) + ".");
  if (!report.unpriced.empty())
    lines.push_back("Not ranked, for want of a price: " + listed(report.unpriced) + ".");
  const auto bounded = [](const CostRanking& ranking) {
    return std::ranges::any_of(ranking.entries, &CostRanking::Entry::host_bound);
  };
  if (std::ranges::any_of(report.rankings, bounded)) {
    const Result marked{.host_bound = true};
    lines.push_back(mark_notes({&marked}).front());
  }
  return lines;
}

}  // namespace

std::string as_money(Figure amount) {
  if (!amount) return "";
  const int decimals = *amount > 0 ? 2 - static_cast<int>(std::floor(std::log10(*amount))) : 2;
  return fmt::format("{:.{}f}", *amount, std::clamp(decimals, 2, 12));
}

TextTable cost_table(const CostReport& report) {
  TextTable table{.header = {"case", "result set", "terms", "epoch (derived)", "an hour",
                             "an epoch", "of cheapest", ""},
                  .text_columns = 3,
                  .ends_with_text = true};
  for (const CostRanking& ranking : report.rankings) {
    const double least = ranking.entries.front().epoch_cost();
    std::string work = ranking.work;
    for (const CostRanking::Entry& entry : ranking.entries) {
      table.rows.push_back({std::exchange(work, ""), entry.offer.run, entry.offer.terms(),
                            as_duration(entry.epoch_seconds), as_money(entry.offer.per_hour),
                            as_money(entry.epoch_cost()),
                            least > 0 ? as_factor(entry.epoch_cost() / least) : "",
                            entry.host_bound ? "host-bound" : ""});
    }
  }
  return table;
}

std::vector<std::string> cost_lines(const CostReport& report, const Prices& prices) {
  std::vector<std::string> lines = ranking_lines(report, prices);
  if (report.owned_per_hour)
    lines.push_back("Electricity costs " + as_money(report.owned_per_hour) + " an hour.");
  if (!report.raw) return lines;
  if (!report.owned_per_hour && report.offers.empty())
    lines.emplace_back("Electricity is left out for want of --watts.");
  lines.push_back(
      "At equal speed, buying breaks even at: " + in_words(*report.raw, prices.hours_a_day) + ".");
  if (!report.adjusted) {
    lines.push_back("Not adjusted for speed: " + report.adjustment + ".");
    return lines;
  }
  lines.push_back(fmt::format("With the rented device taking {:.3g}× as long: {}.",
                              report.adjusted->rented_slowdown,
                              in_words(*report.adjusted, prices.hours_a_day)));
  lines.push_back(prices.rented_slowdown
                      ? "That slowdown was given with --rented-slowdown, not measured."
                      : "That slowdown is " + report.adjustment + ".");
  return lines;
}

std::string cost_json(const CostReport& report, const Prices& prices) {
  Json json = Json::object();
  const JsonWriter write{json};
  write("owned_cost_per_hour", report.owned_per_hour);
  const auto write_break_even = [&](const char* name, const std::optional<BreakEven>& even) {
    if (!even) return;
    json[name] = {{"never", !even->hours}, {"rented_slowdown", even->rented_slowdown}};
    JsonWriter{json[name]}("hours", even->hours);
    JsonWriter{json[name]}("days", even->days);
  };
  write_break_even("break_even", report.raw);
  write_break_even("adjusted_break_even", report.adjusted);
  json["epochs"] = Json::array();
  for (const EpochCost& epoch : report.epochs) {
    const JsonWriter row{json["epochs"].emplace_back(Json::object())};
    row("case", epoch.work), row("run", epoch.run), row("epoch_seconds", epoch.seconds);
    row("owned_cost", epoch.owned), row("rented_cost", epoch.rented);
  }
  json["life_hours"] = prices.life_hours();
  json["rankings"] = Json::array();
  for (const CostRanking& ranking : report.rankings)
    json["rankings"].push_back(ranking_json(ranking));
  json["unpriced"] = report.unpriced;
  return file_text(json);
}

}  // namespace weft::bench
