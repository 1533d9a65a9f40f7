#include "weft/bench/report/report.h"
#include "weft/bench/request.h"
#include "weft/bench/results/curves.h"
#include "weft/bench/results/files.h"
#include "weft/bench/results/printout.h"
#include "weft/bench/results/verdict.h"
#include "weft/tests/support.h"

namespace weft::bench {
namespace {

Result made_up(const std::string& backend, u64 batch_size, double step_seconds) {
  return {.spec = {.mode = "train", .batch_size = batch_size, .samples = 1000},
          .status = std::string(kOk),
          .fingerprint = "f" + std::to_string(batch_size),
          .verified = true,
          .backend = backend,
          .device = "made up",
          .gpu = backend != "cpu",
          .run_seconds = {step_seconds * 0.99, step_seconds, step_seconds, step_seconds,
                          step_seconds, step_seconds * 1.01},
          .run_samples = std::vector<u64>(6, batch_size),
          .step_seconds = step_seconds,
          .step_seconds_sd = step_seconds / 100,
          .epoch_seconds = step_seconds * 1000 / static_cast<double>(batch_size)};
}

/// Each result in a file of its own.
std::vector<ResultSet> files_of(const std::vector<Result>& results) {
  std::vector<std::pair<std::string, ResultFile>> files;
  files.reserve(results.size());
  for (const Result& result : results) {
    files.emplace_back(std::to_string(files.size()) + ".json", ResultFile{{result}});
  }
  return result_sets_of(files);
}

const Prices kPrices{.purchase = 2500, .watts = 450, .electricity = 0.15, .rent = 0.9};

TEST_CASE("a result file of version 1 opens, and what is written reads back the same") {
  const ResultFile file = read_results(WEFT_TEST_FILES "/bench-results-v1.json");
  REQUIRE(file.results.size() == 1);
  CHECK(file.results[0].timed());
  CHECK(file.results[0].spec.batch_size == 64);
  CHECK(file.results[0].run_seconds.size() == 5);
  CHECK_FALSE(file.results[0].profile.value().ops.empty());
  const test::TempDir folder;
  CHECK(results_json(read_results(folder.write("r.json", results_json(file)))) ==
        results_json(file));
}

TEST_CASE("a damaged or newer result file gets a clear error") {
  const test::TempDir folder;
  const std::string good = results_json({{made_up("cpu", 32, 0.5)}});
  const auto refusal = [&](const std::string& from, const std::string& to) {
    std::string text = good;
    text.replace(text.find(from), from.size(), to);
    return test::error_of([&] { read_results(folder.write("r.json", text)); });
  };
  CHECK_CONTAINS(refusal(R"("version": 1)", R"("version": 2)"),
                 "r.json: has format version 2, from a newer Weft");
  CHECK_CONTAINS(refusal(good.substr(200), ""), "r.json: damaged, or not JSON");
  CHECK_CONTAINS(refusal("weft-bench-results", "other"), "not a result file");
  CHECK_CONTAINS(refusal(": 0.5,", ": \"soon\","), "result 1: \"step_seconds\" must be a number");
  CHECK_CONTAINS(refusal(": 0.5,", ": 0,"), "\"step_seconds\" must be above 0");
  CHECK_CONTAINS(refusal("0.495,", ""), "\"run_samples\" must be as long as run_seconds");
  CHECK_CONTAINS(refusal(good, results_csv({{made_up("cpu", 32, 1)}})), "needs the JSON form");
  CHECK_CONTAINS(refusal(good, std::string(100000, '[')), "nested too deeply");
}

TEST_CASE("a comparison normalises, marks noise and ranks only like work") {
  Result unlike = made_up("opencl", 32, 0.1);
  unlike.fingerprint = "other";
  unlike.spec.samples = 7;
  const std::vector<ResultSet> runs = files_of(
      {made_up("cpu", 32, 1), made_up("cuda", 32, 0.25), made_up("hip", 32, 0.99), unlike});
  const Comparison comparison = compare(runs);
  REQUIRE(comparison.works.size() == 2);
  const std::vector<Comparison::Entry>& ranking = comparison.works[0].entries;
  REQUIRE(ranking.size() == 3);
  CHECK(ranking[0].speed.value().value == 4);
  CHECK_CONTAINS(to_text(comparison_table(comparison)), "4.00× (3.94–4.06)");
  CHECK_FALSE(ranking[0].within_noise());
  CHECK(ranking[1].within_noise());
  CHECK_FALSE(comparison.works[1].entries.at(0).speed);
  CHECK_CONTAINS(comparison.not_ranked.at(0), "ranked apart: samples is 7, not 1000");
  CHECK(compare(runs, "cuda").works[0].entries[2].speed.value().value == 0.25);
  CHECK_FAILS_WITH(compare(runs, "tpu"), "no result set matches 'tpu'");
}

TEST_CASE("a regression is a slower, a wrong or a missing result") {
  const auto regressions = [](const Result& after) {
    return find_regressions(files_of({made_up("cpu", 32, 1), after}), "", 0.9).found;
  };
  CHECK(regressions(made_up("cpu", 32, 1.1)).empty());
  CHECK_CONTAINS(regressions(made_up("cpu", 32, 1.25)).at(0), "0.80× (0.79–0.81) of the baseline");
  Result uncertain = made_up("cpu", 32, 1.25);
  uncertain.run_seconds[0] = 1;
  CHECK(regressions(uncertain).empty());
  Result disturbed = made_up("cpu", 32, 1.25);
  disturbed.disturbed = true;
  CHECK(regressions(disturbed).empty());
  CHECK_CONTAINS(regressions(made_up("cpu", 64, 1)).at(0), "it did not run");
  Result wrong = made_up("cpu", 32, 0.1);
  wrong.verified = false;
  CHECK_CONTAINS(regressions(wrong).at(0), "not verified");
}

TEST_CASE("runs at two clocks give the time gained for each percent of clock") {
  Result stock = made_up("cuda", 32, 1);
  stock.core_clock_mhz = 1500;
  stock.memory_clock_mhz = 7000;
  Result faster = stock;
  faster.label = "overclocked";
  faster.core_clock_mhz = 1650;
  faster.step_seconds = 0.94;
  const std::vector<ClockGain> gains = compare(files_of({stock, faster})).clock_gains;
  REQUIRE(gains.size() == 1);
  CHECK(gains[0].clock == "core");
  CHECK(gains[0].ratio() == doctest::Approx(0.6));
}

TEST_CASE("one device overtakes another between two measured batch sizes") {
  const std::vector<ResultSet> runs =
      result_sets_of({{"r.json",
                       {{made_up("cpu", 32, 1), made_up("cuda", 32, 2), made_up("cpu", 512, 16),
                         made_up("cuda", 512, 8)}}}});
  CHECK(
      overtakings(curves_along(runs, &Case::batch_size).at(0)).at(0) ==
      "cuda:0 made up overtakes cpu:0 made up between batch 32 and 512 (near 128, interpolated).");

  const std::vector<ResultSet> twice =
      result_sets_of({{"a.json", {{made_up("cpu", 32, 1), made_up("cpu", 512, 16)}}},
                      {"b.json", {{made_up("cpu", 32, 2), made_up("cpu", 512, 8)}}}});
  CHECK(overtakings(curves_along(twice, &Case::batch_size).at(0)).empty());
}

TEST_CASE("buying breaks even against renting, raw and adjusted for measured speed") {
  const CostReport report =
      work_out_costs(files_of({made_up("cuda", 1000, 3600), made_up("hip", 1000, 5400)}), kPrices);
  CHECK(report.raw.value().hours.value() == doctest::Approx(3003).epsilon(1e-4));
  CHECK(report.raw.value().days.value() == doctest::Approx(375.4).epsilon(1e-3));
  CHECK(report.adjusted.value().hours.value() == doctest::Approx(1949.3).epsilon(1e-4));
  CHECK_CONTAINS(cost_json(report, kPrices), R"("rented_cost": 1.35)");

  Prices cheap = kPrices;
  cheap.rent = 0.05;
  CHECK_CONTAINS(cost_lines(work_out_costs({}, cheap), cheap).at(1), "never");
  CHECK_FAILS_WITH(work_out_costs({}, {.watts = 450}), "--watts and --electricity go together");
}

TEST_CASE("any number of bought and rented devices are ranked by the cost of an epoch") {
  const auto machine = [](const std::string& backend, double seconds) {
    return ResultFile{{made_up("cpu", 1000, 36000), made_up(backend, 1000, seconds),
                       made_up("cpu", 500, 72000), made_up(backend, 500, 2 * seconds)}};
  };
  const std::vector<ResultSet> runs =
      result_sets_of({{"nv.json", machine("cuda", 1800)}, {"amd.json", machine("hip", 3600)}});
  Prices prices{.electricity = 0.5,
                .hours_a_day = 10,
                .named_purchase = {{"nv", 3650}, {"amd", 365}},
                .named_watts = {{"nv", 400}, {"amd", 200}},
                .named_rent = {{"cuda", 1}},
                .life_years = 1};
  const CostReport report = work_out_costs(runs, prices);
  REQUIRE(report.rankings.size() == 3);
  CHECK(report.unpriced.size() == 2);
  const std::vector<Bill>& one = report.rankings[1].bills;
  REQUIRE(one.size() == 3);
  CHECK_CONTAINS(one[0].offer.run, "hip:0");
  CHECK(one[0].epoch_cost() == doctest::Approx(0.1 + 0.1));
  CHECK(one[1].offer.terms() == "rented");
  CHECK(one[1].epoch_cost() == doctest::Approx(0.5));
  CHECK(one[2].epoch_cost() == doctest::Approx((1 + 0.2) / 2));
  CHECK(report.rankings[0].bills[0].epoch_cost() == doctest::Approx(0.4));
  CHECK_CONTAINS(report_html(runs, "", prices), "Over the life");

  prices.life_years = 10;
  CHECK(work_out_costs(runs, prices).rankings[1].bills[2].offer.terms() == "rented");
  prices.named_purchase.emplace_back("cpu", 0);
  const CostReport with_cpus = work_out_costs(runs, prices);
  CHECK_CONTAINS(listed(cost_lines(with_cpus, prices)), "Electricity is left out");
  CHECK_CONTAINS(cost_verdict(with_cpus, prices), "hip:0 made up, bought, is the cheapest");
  CHECK(bill_notes(with_cpus.rankings[0].bills.back()) == "cannot do the day's work");
  prices.named_purchase.emplace_back("hip", 1);
  CHECK_FAILS_WITH(work_out_costs(runs, prices), "--purchase has two amounts for 'hip:0");
}

TEST_CASE("a day's trainings give the hours, the cards, the monthly bill and the break-even") {
  Result cpu = made_up("cpu", 1000, 3600);
  Result alone = made_up("cuda", 1000, 720);
  Result together = made_up("cuda", 1000, 360);
  together.spec.jobs = 8;
  together.power_watts = 200;
  for (Result* result : {&cpu, &alone, &together}) result->training_epochs = 10;
  const auto runs = [&] { return result_sets_of({{"r.json", {{cpu, alone, together}}}}); };
  Prices prices{.electricity = 0.5,
                .named_purchase = {{"cuda", 1800}, {"cpu", 0}},
                .named_rent = {{"cuda", 1}},
                .trainings_a_day = 36};
  const auto bills = [&] { return work_out_costs(runs(), prices).rankings.at(0).bills; };
  const Bill best = bills().at(0);
  CHECK(best.offer.terms() == "bought");
  CHECK(best.jobs == 8);
  CHECK(best.hours_a_day == doctest::Approx(36));
  CHECK(best.cards == 2);
  // Two cards over 36 months, and 1,095 hours of 200 W.
  CHECK(best.monthly == doctest::Approx(100 + 109.5));
  CHECK(bills().at(1).monthly == doctest::Approx(1095));
  CHECK(best.break_even_months.value() == doctest::Approx(3600 / (1095 - 109.5)));
  CHECK_FALSE(bills().at(2).keeps_up());
  CHECK_CONTAINS(report_html(runs(), "", prices),
                 "cheapest: 36 hours a day on 2 cards, for 209.50 a month; cuda:0 made up, rented, "
                 "costs 5.23× as much.");
  const Prices rent{.rent = 1};
  CHECK_CONTAINS(
      cost_verdict(work_out_costs(files_of({cpu, made_up("hip", 1000, 3650)}), rent), rent),
      "but hip:0 made up, rented, is within the noise");

  prices.named_watts = {{"cuda", 400}};
  prices.hours_a_day = 12;
  CHECK(bills().at(0).monthly == doctest::Approx(150 + 219));
  together.sustained_speed = together.sustained_speed_high = 0.75;
  CHECK(bills().at(0).hours_a_day == doctest::Approx(48));
  prices.epochs = 0.2;
  CHECK_CONTAINS(bills().at(0).offer.run, "cpu");

  CHECK_FAILS_WITH(
      work_out_costs(files_of({made_up("cpu", 32, 1)}), {.rent = 1, .trainings_a_day = 1}),
      "--like MODEL or --epochs N");
  CHECK_FAILS_WITH(work_out_costs(runs(), {.rent = 1, .trainings_a_day = 0}),
                   "--trainings-per-day must");
  CHECK_FAILS_WITH(work_out_costs(runs(), {.named_rent = {{"cpu", 1e300}}}), "--rent must be");
  CHECK_FAILS_WITH(work_out_costs(files_of({cpu}), {.electricity = 1}),
                   "--electricity needs --watts");
}

TEST_CASE("the overall score is a geometric mean of the card suite's cases, and needs them all") {
  ResultFile file;
  for (const Case& spec : resolve_cases(make_plan({.suite = "card"}))) {
    const u64 batch = std::max<u64>(spec.batch_size, 1);
    const double rate = spec.workload == "cnn"                       ? 128e3
                        : spec.precision == "fp32" && spec.jobs == 0 ? 1e3
                                                                     : 1;
    file.results.push_back(made_up("cuda", batch, batch / rate));
    file.results.back().spec = spec;
  }
  CHECK(score_text(result_sets_of({{"", file}}).at(0)) == "2.0 ± 1.0%");
  std::erase_if(file.results, [](const Result& result) { return result.spec.workload == "dlrm"; });
  CHECK_FALSE(score_of(result_sets_of({{"", file}}).at(0)));
}

TEST_CASE("the results that come with Weft are whole, verified and undisturbed") {
  const std::filesystem::path folder = WEFT_TEST_FILES "/../../results";
  CHECK(std::filesystem::exists(folder / "README.md"));
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (path.filename() == "README.md") continue;
    INFO(path);
    const ResultFile file = read_results(path);
    CHECK(file.complete);
    for (const auto& device : file.diagnosis.value().devices) CHECK(device.failures.empty());
    for (const ResultSet& run : result_sets_of({{path, file}})) CHECK(score_of(run));
    for (const Result& result : file.results) {
      CHECK((result.timed() || result.status == kUnavailable || result.status == kDoesNotFit));
      CHECK_FALSE(result.disturbed);
      CHECK_FALSE(result.commit.ends_with("-dirty"));
    }
  }
}

TEST_CASE("a verdict names the fastest device, or a tie") {
  CHECK(
      speed_verdict(
          files_of({made_up("cpu", 32, 4), made_up("cuda", 32, 1), made_up("hip", 32, 2)})) ==
      "cuda:0 made up is the fastest, at 2.00× (1.97–2.03) the speed of hip:0 made up, on the one "
      "case that both timed.");
  CHECK_CONTAINS(speed_verdict(files_of({made_up("cuda", 32, 1), made_up("hip", 32, 1.02)})),
                 "within the noise of each other");
}

TEST_CASE("a host-bound or disturbed result says so wherever it is ranked") {
  for (const std::string mark : {"host-bound", "disturbed"}) {
    Result marked = made_up("cuda", 32, 0.5);
    (mark == "disturbed" ? marked.disturbed : marked.host_bound) = true;
    const std::vector<ResultSet> runs = files_of({made_up("cpu", 32, 1), marked});
    const Prices rent{.rent = 1};
    const std::string field =
        mark == "disturbed" ? R"("disturbed": true)" : R"("host_bound": true)";
    CHECK_CONTAINS(to_text(results_table({marked})), mark);
    CHECK_CONTAINS(to_text(comparison_table(compare(runs))), mark);
    CHECK_CONTAINS(comparison_json(runs, compare(runs)), field);
    CHECK_CONTAINS(to_text(cost_table(work_out_costs(runs, rent), rent)), mark);
    CHECK_CONTAINS(cost_json(work_out_costs(runs, rent), rent), field);
    CHECK_CONTAINS(report_html(runs, "", {}), "), " + mark);
    CHECK(report_html({runs[0]}, "", {}).find(mark.substr(1)) == std::string::npos);
  }
}

TEST_CASE("names from result files stay text in the page and in CSV") {
  std::vector<Result> results{made_up("cpu", 32, 1), made_up("cpu", 64, 1.5),
                              made_up("cuda", 32, 2)};
  for (Result& result : results) {
    result.label = "=1+1,\"x\"";
    result.device = result.driver = result.spec.workload = "\"><script>alert(1)</script>";
    result.flops_per_second = result.bytes_per_second = 1e9;
    result.peak_flops_per_second = result.peak_bytes_per_second = 1e10;
    result.profile =
        Profile{.ops = {{result.device, result.device, 1, 1}}, .verdict = result.device};
  }
  const std::string page = report_html(result_sets_of({{"r.json", {results}}}), "", kPrices);
  for (const char* part : {"&#60;script&#62;", "Roofline", "class=\"error\"", "break-even at 3003"})
    CHECK_CONTAINS(page, part);
  for (const char* part : {"<script", "http:", "https:", "nan", "inf"})
    CHECK_MESSAGE(page.find(part) == std::string::npos, part);
  Printout markdown(true);
  markdown.table({{"label", "n"}, {{"a|b\n<img>[x](y)", "1"}}});
  CHECK(markdown.text() == "| label | n |\n|---|--:|\n| a\\|b \\<img\\>\\[x\\](y) | 1 |\n");
  CHECK_CONTAINS(results_csv({results}), R"(,"'=1+1,""x""",)");
}

}  // namespace
}  // namespace weft::bench
