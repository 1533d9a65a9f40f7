#pragma once

#include <string>
#include "weft/bench/results/result.h"

// Result files.
namespace weft::bench {

std::string results_json(const ResultFile& file);
/// A row for each result, safe to open in a spreadsheet.
std::string results_csv(const ResultFile& file);

/// `name` if there is such a file, and else the file of that name among the results that come with
/// Weft. Throws, with their names, if there is neither.
std::string find_results(const std::string& name);

/// Refuses a damaged or newer file, and names it and the place.
ResultFile read_results(const std::string& path);

}  // namespace weft::bench
