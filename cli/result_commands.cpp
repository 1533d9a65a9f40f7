#include "weft/bench/report/report.h"
#include "weft/bench/results/curves.h"
#include "weft/bench/results/files.h"
#include "weft/bench/results/printout.h"
#include "weft/bench/results/verdict.h"
#include "weft/bench/workloads/like.h"
#include "weft/cli/commands.h"
#include "weft/cli/terminal.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/atomic_file.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"

// The commands that read what `weft bench --out` wrote.
namespace weft::cli {
namespace {

Flag results_flag(Takes takes) {
  return {"RESULTS", takes, "",
          "Files from `weft bench --out`, or names of the results that come with Weft"};
}

Flag markdown_flag() {
  return {"markdown", Takes::nothing, "", "Print Markdown, for pasting into an issue"};
}

std::vector<std::string> result_paths(const Arguments& arguments) {
  require(!arguments.has("json") || !arguments.has("markdown"),
          "choose one of --json and --markdown");
  std::vector<std::string> paths = arguments.all("RESULTS");
  for (std::string& path : paths) path = bench::find_results(path);
  return paths;
}

std::vector<bench::ResultSet> results_in(const Arguments& arguments) {
  const std::vector<std::string> paths = result_paths(arguments);
  CommandFiles().reads(paths).reads(arguments.all("like")).check();
  return bench::read_result_sets(paths);
}

Flag baseline_flag() {
  return {"baseline", Takes::value, "RUN", "A file, label or device to compare with (the first)"};
}

std::vector<Flag> with_price_flags(std::vector<Flag> flags) {
  // clang-format off
  flags.insert(flags.end(), {
    {"purchase", Takes::values, "[RUN=]PRICE", "Of each device to buy, as in nv=2500,amd=1000,cpu=0; RUN is a file, label or device", "Prices"},
    {"watts", Takes::values, "[RUN=]W", "What each bought device draws at work (what was measured)", "Prices"},
    {"electricity", Takes::value, "PRICE", "For a kilowatt-hour", "Prices"},
    {"rent", Takes::values, "[RUN=]PRICE", "For an hour of each rented device", "Prices"},
    {"life-years", Takes::value, "Y", "The life that a purchase is spread over (3)", "Prices"},
    {"hours-per-day", Takes::value, "H", "Hours of work in each day of that life (8); with --trainings-per-day, the most that a card may work (24)", "Prices"},
    {"owned", Takes::value, "RUN", "The result set that a --purchase with no name is for (the first of two)", "Prices"},
    {"rented", Takes::value, "RUN", "The result set that a --rent with no name is for (the second of two)", "Prices"},
    {"rented-slowdown", Takes::value, "X", "How many times as long the rented one takes, if not measured", "Prices"},
    {"trainings-per-day", Takes::value, "N", "Gives the hours, the cards and the monthly bill for so many whole trainings", "Your work"},
    {"like", Takes::value, "MODEL", "A training has this model's epochs and members (those of `weft bench --like`)", "Your work"},
    {"epochs", Takes::value, "N", "Or it has so many epochs, over all its members", "Your work"},
  });
  // clang-format on
  return flags;
}

bench::Prices prices_in(const Arguments& arguments) {
  const auto figure = [&](const char* name) {
    return arguments.has(name) ? bench::Figure(arguments.amount(name, 0)) : bench::Figure();
  };
  bench::Prices prices{.electricity = figure("electricity"),
                       .hours_a_day = figure("hours-per-day"),
                       .rented_slowdown = figure("rented-slowdown"),
                       .owned = arguments.text("owned"),
                       .rented = arguments.text("rented"),
                       .life_years = arguments.amount("life-years", bench::Prices().life_years),
                       .trainings_a_day = figure("trainings-per-day"),
                       .epochs = figure("epochs")};
  if (arguments.has("like")) {
    require(!prices.epochs, "give --like or --epochs, not both");
    Notes of_skew;
    const bench::Workload model = bench::workload_like(arguments.text("like"), of_skew);
    require(model.training_epochs > 0, "the model of --like records no epochs, so give --epochs");
    prices.epochs = model.training_epochs;
    prices.model_rows = model.training_rows;
  }
  const auto read = [&](const std::string& flag, bench::Figure& unnamed,
                        bench::NamedAmounts& named) {
    std::map<std::string, std::string> by_run;
    for (const std::string& given : arguments.all(flag)) {
      for (const std::string& entry : split_list(given)) {
        // A label may hold an = of its own, as in core=1500.
        const std::size_t split = entry.rfind('=');
        const double amount = parse_amount("--" + flag, entry.substr(split + 1));
        if (split != std::string::npos) {
          require(split > 0, "--{} needs a name before the = in {}", flag, shown(entry));
          named.emplace_back(entry.substr(0, split), amount);
        } else {
          // Or else 2,500 would pass for two prices.
          require(entry == given, "--{} takes one amount, or NAME=AMOUNT for each device, not {}",
                  flag, shown(given));
          unnamed = amount;
        }
        std::string& known = by_run.try_emplace(entry.substr(0, split + 1), entry).first->second;
        warn_if_replaced(flag, std::exchange(known, entry), entry);
      }
    }
  };
  read("purchase", prices.purchase, prices.named_purchase);
  read("watts", prices.watts, prices.named_watts);
  read("rent", prices.rent, prices.named_rent);
  return prices;
}

int run_compare(const Arguments& arguments) {
  const std::vector<bench::ResultSet> runs = results_in(arguments);
  const std::string baseline = arguments.text("baseline");
  const bench::Comparison comparison = bench::compare(runs, baseline);
  bench::Regressions regressions;
  if (arguments.has("fail-below"))
    regressions = find_regressions(runs, baseline, arguments.amount("fail-below", 0));
  if (arguments.has("json")) {
    print(comparison_json(runs, comparison));
  } else {
    bench::Printout out(arguments.has("markdown"));
    out.table(comparison_table(comparison));
    out.lines(comparison.notes());
    for (const bench::CurveSet& set : curves_along(runs, &bench::Case::batch_size))
      out.list(bench::describe(set.shared), overtakings(set));
    out.table(clock_table(comparison));
    out.list("Not ranked", comparison.not_ranked);
    out.table(score_table(runs));
    if (runs.size() > 1) out.lines({speed_verdict(runs)});
    print(out.text());
  }
  flush_output();
  for (const std::string& line : regressions.doubtful)
    say("warning: too uncertain to fail, so measure more rounds: " + printable(line));
  for (const std::string& line : regressions.found) say("regression: " + printable(line));
  return regressions.found.empty() ? 0 : 1;
}

int run_cost(const Arguments& arguments) {
  const bench::Prices prices = prices_in(arguments);
  const bench::CostReport costs = work_out_costs(results_in(arguments), prices);
  require(!costs.rankings.empty() || costs.raw,
          "there is nothing to work out: give results of training, or --purchase and --rent");
  if (arguments.has("json")) {
    print(cost_json(costs, prices));
    return 0;
  }
  bench::Printout out(arguments.has("markdown"));
  out.table(cost_table(costs, prices));
  out.lines(cost_lines(costs, prices));
  out.lines({cost_verdict(costs, prices)});
  print(out.text());
  return 0;
}

int run_report(const Arguments& arguments) {
  const std::string out = arguments.text("out", "report.html");
  require(!out.empty(), "name the page with --out");
  const OutputClaims claims = CommandFiles()
                                  .reads(result_paths(arguments))
                                  .reads(arguments.all("like"))
                                  .writes("the page", out)
                                  .claim();
  write_text_file(
      out, report_html(results_in(arguments), arguments.text("baseline"), prices_in(arguments)));
  say("saved " + out);
  return 0;
}

}  // namespace

Command compare_command() {
  return {"compare",
          "Rank the devices in benchmark results",
          {results_flag(Takes::arguments),
           baseline_flag(),
           {"fail-below", Takes::value, "X",
            "Fail if a speed's whole interval is below X times the baseline's"},
           {"json", Takes::nothing, "", "Print JSON"},
           markdown_flag()},
          run_compare};
}

Command cost_command() {
  return {"cost", "Rank bought and rented devices by what the work costs on them",
          with_price_flags({results_flag(Takes::any_arguments),
                            {"json", Takes::nothing, "", "Print JSON"},
                            markdown_flag()}),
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
