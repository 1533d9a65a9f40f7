#include "weft/bench/report/report.h"
#include "weft/bench/results/curves.h"
#include "weft/cli/commands.h"
#include "weft/cli/terminal.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"

// The commands that read what `weft bench --out` wrote.
namespace weft::cli {
namespace {

Flag results_flag(Takes takes) { return {"RESULTS", takes, "", "Files from `weft bench --out`"}; }

Flag baseline_flag() {
  return {"baseline", Takes::value, "RUN", "A file, label or device to compare with (the first)"};
}

std::vector<Flag> with_price_flags(std::vector<Flag> flags) {
  // clang-format off
  flags.insert(flags.end(), {
    {"purchase", Takes::value, "PRICE", "Of the device to buy", "Prices"},
    {"watts", Takes::value, "W", "What it draws at work", "Prices"},
    {"electricity", Takes::value, "PRICE", "For a kilowatt-hour", "Prices"},
    {"rent", Takes::value, "PRICE", "For an hour of the rented device", "Prices"},
    {"hours-per-day", Takes::value, "H", "Of use, for calendar time (8)", "Prices"},
    {"owned", Takes::value, "RUN", "The file, label or device that is bought (the first of two)", "Prices"},
    {"rented", Takes::value, "RUN", "The one that is rented (the second of two)", "Prices"},
    {"rented-slowdown", Takes::value, "X", "How many times as long it takes, if not measured", "Prices"},
  });
  // clang-format on
  return flags;
}

bench::Prices prices_in(const Arguments& arguments) {
  const auto figure = [&](const char* name) {
    return arguments.has(name) ? bench::Figure(arguments.amount(name, 0)) : bench::Figure();
  };
  return {.purchase = figure("purchase"),
          .watts = figure("watts"),
          .electricity = figure("electricity"),
          .rent = figure("rent"),
          .hours_a_day = arguments.amount("hours-per-day", bench::Prices().hours_a_day),
          .rented_slowdown = figure("rented-slowdown"),
          .owned = arguments.text("owned"),
          .rented = arguments.text("rented")};
}

void print_lines(const std::string& heading, const std::vector<std::string>& lines) {
  if (!lines.empty()) print("\n" + printable(heading) + ":\n");
  for (const std::string& line : lines) print("  " + printable(line) + "\n");
}

int run_compare(const Arguments& arguments) {
  const std::vector<bench::Run> runs = bench::read_runs(arguments.all("RESULTS"));
  const std::string baseline = arguments.text("baseline");
  const bench::Comparison comparison = bench::compare(runs, baseline);
  std::vector<std::string> regressions;
  if (arguments.has("fail-below"))
    regressions = find_regressions(runs, baseline, arguments.amount("fail-below", 0));
  if (arguments.has("json")) {
    print(comparison_json(comparison));
  } else {
    print(to_text(comparison_table(comparison)));
    for (const bench::CurveSet& set : curves_along(runs, &bench::Case::batch_size))
      print_lines(bench::describe(set.shared), overtakings(set));
    if (!comparison.clock_gains.empty()) print("\n" + to_text(clock_table(comparison)));
    print_lines("Not ranked", comparison.not_ranked);
  }
  flush_output();
  for (const std::string& line : regressions) say("regression: " + printable(line));
  return regressions.empty() ? 0 : 1;
}

int run_cost(const Arguments& arguments) {
  const bench::Prices prices = prices_in(arguments);
  const bench::CostReport costs =
      work_out_costs(bench::read_runs(arguments.all("RESULTS")), prices);
  require(!costs.epochs.empty() || costs.raw,
          "there is nothing to work out: give results of training, or --purchase");
  if (arguments.has("json")) {
    print(cost_json(costs));
    return 0;
  }
  if (!costs.epochs.empty()) print(to_text(epoch_cost_table(costs)) + "\n");
  for (const std::string& line : break_even_lines(costs, prices)) print(printable(line) + "\n");
  return 0;
}

int run_report(const Arguments& arguments) {
  const std::string out = arguments.text("out", "report.html");
  check_writable(out, arguments.all("RESULTS"));
  write_text_file(out, report_html(bench::read_runs(arguments.all("RESULTS")),
                                   arguments.text("baseline"), prices_in(arguments)));
  say("saved " + out);
  return 0;
}

}  // namespace

Command compare_command() {
  return {"compare",
          "Rank the devices or runs in benchmark results",
          {results_flag(Takes::arguments),
           baseline_flag(),
           {"fail-below", Takes::value, "X", "Fail if a speed is below X times the baseline's"},
           {"json", Takes::nothing, "", "Print JSON"}},
          run_compare};
}

Command cost_command() {
  return {"cost", "Work out an epoch's cost, and when buying beats renting",
          with_price_flags(
              {results_flag(Takes::any_arguments), {"json", Takes::nothing, "", "Print JSON"}}),
          run_cost};
}

Command report_command() {
  return {"report", "Turn benchmark results into one self-contained web page",
          with_price_flags({results_flag(Takes::arguments),
                            {"out", Takes::value, "FILE", "Where to save the page (report.html)"},
                            baseline_flag()}),
          run_report};
}

}  // namespace weft::cli
