#include "weft/bench/results/cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include "weft/bench/results/json_fields.h"

namespace weft::bench {
namespace {

std::string in_words(const BreakEven& even, double hours_a_day) {
  if (!even.hours) return "never; renting costs less than the electricity";
  const double days = even.days.value_or(0);
  return fmt::format("{:.0f} hours, which is {:.0f} days of {:g} hours ({:.2f} years)",
                     even.hours.value_or(0), days, hours_a_day, days / 365);
}

/// Three significant digits, or all of a whole number.
std::string as_count(double count) {
  return count < 100 ? fmt::format("{:.3g}", count) : fmt::format("{:.0f}", count);
}

std::string break_even_cell(Figure months) {
  return !months ? "" : std::isinf(*months) ? "never" : as_count(*months) + " months";
}

Json ranking_json(const CostRanking& ranking, const Prices& prices) {
  Json json{{"case", ranking.work}};
  for (const Bill& bill : ranking.bills) {
    const JsonWriter write{json["ranking"].emplace_back(Json::object())};
    write("run", bill.offer.run), write("terms", bill.offer.terms());
    write("purchase", bill.offer.purchase), write("watts", bill.watts);
    write("watts_measured", bill.watts && !bill.offer.watts);
    write("electricity_per_hour", bill.electricity), write("cost_per_hour", bill.per_hour);
    write("epoch_seconds", bill.epoch_seconds), write("epoch_cost", bill.epoch_cost());
    write("hours_per_day", bill.hours_a_day),
        write("cards", static_cast<u64>(std::min(bill.cards, 1e18)));
    if (const auto ratio = cost_ratio(bill, ranking))
      write_interval(write.object, "of_cheapest", *ratio);
    write("keeps_up", bill.keeps_up()), write("jobs", std::max<u64>(bill.jobs, 1));
    write("host_bound", bill.host_bound), write("disturbed", bill.disturbed);
    if (!prices.trainings_a_day) continue;
    write("training_seconds", bill.training_seconds), write("monthly_cost", bill.monthly);
    write("break_even_months", bill.break_even_months);
  }
  return json;
}

/// For each case and run, an epoch's electricity and rent.
Json epochs_json(const std::vector<CostRanking>& rankings) {
  Json epochs = Json::array();
  for (const CostRanking& ranking : rankings) {
    Json by_run = Json::object();
    for (const Bill& bill : ranking.bills) {
      const Figure hourly = bill.offer.rent ? bill.offer.rent : bill.electricity;
      if (!hourly || ranking.is_mean) continue;
      const JsonWriter write{by_run[bill.offer.run]};
      write("case", ranking.work), write("run", bill.offer.run);
      write("epoch_seconds", bill.epoch_seconds);
      write(bill.offer.rent ? "rented_cost" : "owned_cost", bill.epoch_seconds / 3600 * *hourly);
    }
    for (const Json& epoch : by_run) epochs.push_back(epoch);
  }
  return epochs;
}

std::vector<std::string> ranking_lines(const CostReport& report, const Prices& prices) {
  std::set<std::string> unpowered;
  std::set<std::string> metered;
  bool any_bought = false;
  bool any_behind = false;
  Result marks;
  for (const CostRanking& ranking : report.rankings) {
    for (const Bill& bill : ranking.bills) {
      any_bought |= bill.offer.purchase.has_value();
      any_behind |= !bill.keeps_up();
      marks.disturbed |= bill.disturbed;
      marks.host_bound |= bill.host_bound;
      if (bill.offer.purchase && !bill.electricity) unpowered.insert(bill.offer.run);
      if (bill.electricity && !bill.offer.watts) metered.insert(bill.offer.run);
    }
  }
  std::vector<std::string> lines;
  const auto add_list = [&](std::string_view heading, const auto& runs) {
    if (!runs.empty()) lines.push_back(fmt::format("{}: {}.", heading, fmt::join(runs, ", ")));
  };
  if (prices.trainings_a_day) {
    lines.push_back(fmt::format(
        "A training's time is derived from the timed steps, without reading, validation and "
        "searches. A card works up to {:g} hours a day, and a purchase is spread over {:g} years.",
        prices.longest_day(), prices.life_years));
  } else if (any_bought) {
    lines.push_back(fmt::format(
        "A purchase is spread over {:g} years at {:g} hours a day, which is {:.0f} hours of work.",
        prices.life_years, prices.working_hours(), prices.life_hours()));
  }
  if (!prices.trainings_a_day && any_behind) {
    lines.push_back(fmt::format("A day's work is what the fastest device does in {:g} hours.",
                                prices.working_hours()));
  }
  if (!prices.trainings_a_day && !report.rankings.empty())
    lines.emplace_back("For the monthly bill of your own work, give --trainings-per-day.");
  add_list("Electricity is from the measured power of the device alone", metered);
  add_list(prices.electricity ? "Electricity is left out for want of --watts"
                              : "Electricity is left out for want of --electricity",
           unpowered);
  add_list("Not ranked, for want of a price", report.unpriced);
  std::ranges::move(mark_notes({&marks}), std::back_inserter(lines));
  return lines;
}

}  // namespace

std::string as_money(Figure amount) {
  if (!amount) return "";
  const int decimals = *amount > 0 ? 2 - static_cast<int>(std::floor(std::log10(*amount))) : 2;
  return fmt::format("{:.{}f}", *amount, std::clamp(decimals, 2, 12));
}

std::string bill_notes(const Bill& bill) {
  std::vector<std::string> notes =
      marks_of({.disturbed = bill.disturbed, .host_bound = bill.host_bound});
  if (bill.jobs > 1) notes.insert(notes.begin(), fmt::format("{} at once", bill.jobs));
  if (!bill.keeps_up()) notes.insert(notes.begin(), "cannot do the day's work");
  return listed(notes);
}

std::string cost_verdict(const CostReport& report, const Prices& prices) {
  if (report.rankings.empty()) return "";
  const CostRanking& ranking = report.rankings.front();
  const std::vector<Bill>& bills = ranking.bills;
  const Bill& best = bills.front();
  const Figure trainings = prices.trainings_a_day;
  if (bills.size() == 1 && !trainings) return "";
  const std::string work = fmt::format(
      "{} ({})",
      trainings ? fmt::format("{:g} training{} a day", *trainings, trainings == 1 ? "" : "s")
                : "the same work",
      ranking.work);
  if (!best.keeps_up()) return fmt::format("No device at these prices can do {}.", work);
  std::string text = fmt::format("For {}, {}, {}", work, best.offer.name(),
                                 bills.size() > 1 ? "is the cheapest" : "will do");
  if (trainings) {
    text += fmt::format(": {} hours a day on {} card{}, for {} a month", as_count(best.hours_a_day),
                        as_count(best.cards), best.cards > 1 ? "s" : "", as_money(best.monthly));
  }
  if (const auto ratio = bills.size() > 1 ? cost_ratio(bills[1], ranking) : std::nullopt) {
    const std::string next = bills[1].offer.name();
    text += ratio->is_difference()
                ? fmt::format("; {}, costs {} as much", next, as_factor(ratio->value))
                : fmt::format("; but {}, is within the noise of it", next);
  }
  const bool disturbed = std::ranges::any_of(bills, &Bill::disturbed);
  return text + (disturbed ? ", though the measuring was disturbed." : ".");
}

TextTable cost_table(const CostReport& report, const Prices& prices) {
  const bool daily = prices.trainings_a_day.has_value();
  TextTable table{
      .header = {"case", "result set", "terms", daily ? "training (derived)" : "epoch (derived)",
                 "hours a day", "cards", daily ? "a month" : "an hour", "1,000 epochs",
                 "of cheapest", "breaks even", ""},
      .text_columns = 3,
      .ends_with_text = true};
  for (const CostRanking& ranking : report.rankings) {
    std::string work = ranking.work;
    for (const Bill& bill : ranking.bills) {
      const std::optional<Interval> ratio = cost_ratio(bill, ranking);
      table.rows.push_back(
          {std::exchange(work, ""), bill.offer.run, bill.offer.terms(),
           as_duration(bill.training_seconds.value_or(bill.epoch_seconds)),
           daily || !bill.keeps_up() ? as_count(bill.hours_a_day) : "",
           daily ? as_count(bill.cards) : "", as_money(daily ? bill.monthly : bill.per_hour),
           daily ? "" : as_money(bill.cost.value), ratio ? factor_text(*ratio) : "",
           break_even_cell(bill.break_even_months), bill_notes(bill)});
    }
  }
  return table;
}

std::vector<std::string> cost_lines(const CostReport& report, const Prices& prices) {
  std::vector<std::string> lines = ranking_lines(report, prices);
  if (report.owned_per_hour)
    lines.push_back("Electricity costs " + as_money(report.owned_per_hour) + " an hour.");
  if (!report.raw) return lines;
  if (!report.owned_per_hour && report.rankings.empty())
    lines.emplace_back("Electricity is left out for want of --watts.");
  lines.push_back("At equal speed, buying breaks even at: " +
                  in_words(*report.raw, prices.working_hours()) + ".");
  if (!report.adjusted) {
    lines.push_back("Not adjusted for speed: " + report.adjustment + ".");
    return lines;
  }
  lines.push_back(fmt::format("With the rented device taking {:.3g}× as long: {}.",
                              report.adjusted->rented_slowdown,
                              in_words(*report.adjusted, prices.working_hours())));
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
  json["epochs"] = epochs_json(report.rankings);
  write("trainings_per_day", prices.trainings_a_day);
  write("verdict", cost_verdict(report, prices));
  json["life_hours"] = prices.life_hours();
  json["rankings"] = Json::array();
  for (const CostRanking& ranking : report.rankings)
    json["rankings"].push_back(ranking_json(ranking, prices));
  json["unpriced"] = report.unpriced;
  return file_text(json);
}

}  // namespace weft::bench
