#include "weft/bench/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "weft/bench/report/sections.h"
#include "weft/bench/results/verdict.h"
#include "weft/support/html.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

struct Section {
  std::string_view anchor;
  std::string_view title;
  std::string (*html)(const ReportInput&);
};

constexpr Section kSections[] = {
    {"devices", "Devices", devices_section},
    {"cost", "Cost", cost_section},
    {"sizes", "Batch and embedding size", sizes_section},
    {"comparison", "Comparison", comparison_section},
    {"roofline", "Roofline", roofline_section},
    {"profiles", "Where the time goes", profile_section},
    {"scaling", "Scaling over ranks", scaling_section},
    {"clocks", "Clocks", clocks_section},
    {"results", "All results", results_section},
};

std::string trust_text(const std::vector<ResultSet>& runs) {
  u64 results = 0;
  u64 timed = 0;
  u64 disturbed = 0;
  for (const ResultSet& run : runs) {
    // A precision that a device lacks is nothing that it got wrong.
    results += run.results.size() - std::ranges::count(run.results, kUnavailable, &Result::status);
    timed += std::ranges::count_if(run.results, &Result::timed);
    disturbed += std::ranges::count_if(run.results, &Result::disturbed);
  }
  return fmt::format("Of {}, {} matched the reference and {} timed{}.", counted(results, "result"),
                     timed, timed == 1 ? "was" : "were",
                     disturbed > 0 ? fmt::format(", {} of them while disturbed", disturbed) : "");
}

}  // namespace

std::size_t ReportInput::colour_of(const std::string& run_name) const {
  return std::ranges::find(runs, run_name, &ResultSet::name) - runs.begin();
}

std::string report_html(const std::vector<ResultSet>& runs, const std::string& baseline,
                        const Prices& prices) {
  const ReportInput input{
      runs, compare(runs, baseline), prices,
      prices.any() || prices.trainings_a_day ? work_out_costs(runs, prices) : CostReport()};
  std::string links;
  std::string body;
  for (const Section& section : kSections) {
    const std::string content = section.html(input);
    if (content.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", section.anchor, section.title);
    body += fmt::format("<h2 id=\"{}\">{}</h2>\n{}\n", section.anchor, section.title, content);
  }
  const std::string of_cost = cost_verdict(input.costs, prices);
  const std::string verdict =
      speed_verdict(runs) + " " + (of_cost.empty() ? trust_text(runs) : of_cost);
  return html::page("Weft benchmark", html::element("p", "lead", html::escaped(verdict)) +
                                          (of_cost.empty() ? "" : html::note(trust_text(runs))) +
                                          html::element("nav", "", links) + body);
}

}  // namespace weft::bench
