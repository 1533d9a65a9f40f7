#include "weft/bench/results/cost.h"

#include <algorithm>
#include <cmath>

#include "weft/bench/results/json_fields.h"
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
  require(prices.watts.has_value() == prices.electricity.has_value(),
          "--watts and --electricity go together");
  require(prices.watts || prices.rent, "give --rent, or --watts and --electricity, or all three");
  require(!prices.purchase || (prices.watts && prices.rent),
          "a break-even needs --rent, --watts and --electricity beside --purchase");
}

const Run* the_run(const std::vector<Run>& runs, const std::string& choice, const char* flag) {
  if (choice.empty()) return nullptr;
  const std::vector<const Run*> chosen = choose_runs(runs, choice);
  if (chosen.size() > 1) {
    fail(ErrorCode::invalid_argument, "{} {} matches several runs, such as '{}' and '{}'", flag,
         choice, printable(chosen[0]->name), printable(chosen[1]->name));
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
Figure measured_slowdown(const Run& owned, const Run& rented, std::string& adjustment) {
  for (const bool training_only : {true, false}) {
    double logarithms = 0;
    u64 count = 0;
    for (const Result& ours : owned.results) {
      const Result* theirs = rented.find(ours);
      if (!ours.timed() || theirs == nullptr || (training_only && !ours.epoch_seconds)) continue;
      logarithms += std::log(step_of(*theirs).mean / step_of(ours).mean);
      adjustment = ++count == 1 ? "measured on " + describe(ours.spec)
                                : fmt::format("the geometric mean of {} measured cases", count);
    }
    if (count > 0) return std::exp(logarithms / static_cast<double>(count));
  }
  adjustment = "the owned and the rented run timed no work in common";
  return {};
}

std::string money(Figure amount) {
  if (!amount) return "";
  const int decimals = *amount > 0 ? 2 - static_cast<int>(std::floor(std::log10(*amount))) : 2;
  return fmt::format("{:.{}f}", *amount, std::clamp(decimals, 2, 12));
}

std::string in_words(const BreakEven& even, double hours_a_day) {
  if (!even.hours) return "never; renting costs less than the electricity";
  const double days = even.days.value_or(0);
  return fmt::format("{:.0f} hours, which is {:.0f} days of {:g} hours ({:.2f} years)",
                     even.hours.value_or(0), days, hours_a_day, days / 365);
}

}  // namespace

CostReport work_out_costs(const std::vector<Run>& runs, const Prices& prices) {
  check_prices(prices);
  const Run* owned = the_run(runs, prices.owned, "--owned");
  const Run* rented = the_run(runs, prices.rented, "--rented");
  if (runs.size() == 2 && prices.watts && prices.rent) {
    if (owned == nullptr) owned = &runs[rented == &runs[0] ? 1 : 0];
    if (rented == nullptr) rented = &runs[owned == &runs[1] ? 0 : 1];
  }

  CostReport report;
  const double owned_per_hour = prices.watts.value_or(0) / 1000 * prices.electricity.value_or(0);
  if (prices.watts) report.owned_per_hour = owned_per_hour;
  for (const Run& run : runs) {
    const bool at_home = prices.watts && (owned == nullptr || owned == &run);
    const bool away = prices.rent && (rented == nullptr || rented == &run);
    for (const Result& result : run.results) {
      if (!result.timed() || !result.epoch_seconds || !(at_home || away)) continue;
      EpochCost epoch{describe(result.spec), run.name, result.epoch_seconds.value_or(0)};
      if (at_home) epoch.owned = epoch.seconds / 3600 * owned_per_hour;
      if (away) epoch.rented = epoch.seconds / 3600 * prices.rent.value_or(0);
      report.epochs.push_back(std::move(epoch));
    }
  }
  if (!prices.purchase) return report;

  report.raw = break_even(prices, owned_per_hour, 1);
  Figure slowdown = prices.rented_slowdown;
  report.adjustment = slowdown ? "as stated" : "name two runs with --owned and --rented";
  if (!slowdown && owned != nullptr && rented != nullptr) {
    slowdown = measured_slowdown(*owned, *rented, report.adjustment);
    report.adjustment += fmt::format("; owned {}; rented {}", owned->name, rented->name);
  }
  if (slowdown) report.adjusted = break_even(prices, owned_per_hour, *slowdown);
  return report;
}

TextTable epoch_cost_table(const CostReport& report) {
  TextTable table{
      .header = {"case", "run", "epoch (derived)", "electricity an epoch", "rent an epoch"},
      .text_columns = 2};
  for (const EpochCost& epoch : report.epochs) {
    table.rows.push_back({epoch.work, epoch.run, as_duration(epoch.seconds), money(epoch.owned),
                          money(epoch.rented)});
  }
  return table;
}

std::vector<std::string> break_even_lines(const CostReport& report, const Prices& prices) {
  std::vector<std::string> lines;
  if (report.owned_per_hour)
    lines.push_back("Electricity costs " + money(report.owned_per_hour) + " an hour.");
  if (!report.raw) return lines;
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

std::string cost_json(const CostReport& report) {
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
  return file_text(json);
}

}  // namespace weft::bench
