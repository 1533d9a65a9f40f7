#pragma once

#include <string>
#include <string_view>

#include "weft/bench/results/result.h"
#include "weft/bench/suites.h"

// The benchmark's JSON and CSV.
namespace weft::bench {

class Trace;
struct Comparison;
struct CostReport;

/// Of result files and suite files. Fields may be added without changing it.
constexpr u64 kFormatVersion = 1;

std::string results_json(const ResultFile& file);
/// A row for each result. Text that a spreadsheet would run as a formula gets a ' in front.
std::string results_csv(const ResultFile& file);

std::string trace_json(const Trace& trace);
std::string comparison_json(const Comparison& comparison);
std::string cost_json(const CostReport& report);

/// These refuse a damaged or newer file, and name it and the place.
ResultFile read_results(const std::string& path);
Suite read_suite(const std::string& path);

/// Whole or not at all.
void write_text_file(const std::string& path, std::string_view text);

}  // namespace weft::bench
