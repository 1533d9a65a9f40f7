#include "weft/bench/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "weft/bench/report/sections.h"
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
    {"sizes", "Batch and embedding size", sizes_section},
    {"comparison", "Comparison", comparison_section},
    {"roofline", "Roofline", roofline_section},
    {"profiles", "Where the time goes", profile_section},
    {"scaling", "Scaling over ranks", scaling_section},
    {"clocks", "Clocks", clocks_section},
    {"cost", "Cost", cost_section},
    {"results", "All results", results_section},
};

}  // namespace

std::size_t ReportInput::colour_of(const std::string& run_name) const {
  return std::ranges::find(runs, run_name, &ResultSet::name) - runs.begin();
}

std::string report_html(const std::vector<ResultSet>& runs, const std::string& baseline,
                        const Prices& prices) {
  const ReportInput input{runs, compare(runs, baseline), prices};
  u64 results = 0;
  u64 timed = 0;
  for (const ResultSet& run : runs) {
    results += run.results.size();
    timed += std::ranges::count_if(run.results, &Result::timed);
  }
  std::string links;
  std::string body;
  for (const Section& section : kSections) {
    const std::string content = section.html(input);
    if (content.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", section.anchor, section.title);
    body += fmt::format("<h2 id=\"{}\">{}</h2>\n{}\n", section.anchor, section.title, content);
  }
  const std::string summary =
      fmt::format("{} of {} from {} were verified against the reference, and timed.", timed,
                  counted(results, "result"), counted(runs.size(), "result set"));
  return html::page("Weft benchmark", html::note(summary) + html::element("nav", "", links) + body);
}

}  // namespace weft::bench
