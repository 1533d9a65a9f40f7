#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/cost.h"
#include "weft/bench/results/describe.h"

// Each section returns its HTML, or nothing if the results have nothing for it. report.cpp lists
// them.
namespace weft::bench {

struct ReportInput {
  const std::vector<ResultSet>& runs;
  Comparison comparison;
  Prices prices;
  CostReport costs;

  /// A run has one colour all through the page.
  std::size_t colour_of(const std::string& run_name) const;
};

std::string devices_section(const ReportInput& input);
std::string comparison_section(const ReportInput& input);
std::string profile_section(const ReportInput& input);
std::string clocks_section(const ReportInput& input);
std::string results_section(const ReportInput& input);

std::string sizes_section(const ReportInput& input);
std::string roofline_section(const ReportInput& input);
std::string cost_section(const ReportInput& input);

std::string scaling_section(const ReportInput& input);

}  // namespace weft::bench
