#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/result.h"
#include "weft/support/text.h"
#include "weft/support/text_table.h"
#include "weft/support/units.h"

// How results are put into words, for terminals and pages alike.
namespace weft::bench {

constexpr std::string_view kHostBoundNote =
    "Host-bound: the device waited on its host for a fifth of each step or more, so that result "
    "understates the device.";

/// "wide, batch 1024, size 50": all that is not the usual.
std::string describe(const Case& spec);

/// A row for each result.
TextTable results_table(const std::vector<Result>& results);

}  // namespace weft::bench
