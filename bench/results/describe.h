#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/statistics.h"
#include "weft/support/text.h"
#include "weft/support/text_table.h"
#include "weft/support/units.h"

// How results are put into words, for terminals and pages alike.
namespace weft::bench {

/// "wide, batch 1024, size 50": all that is not the usual.
std::string describe(const Case& spec);

/// "12.3 ms ± 2%".
std::string duration_text(const Interval& seconds);
/// "1.23× (1.19–1.27)".
std::string factor_text(const Interval& ratio);
/// The same for three fields of a result, or nothing.
std::string factor_text(Figure ratio, Figure low, Figure high);
/// "0.91× (0.89–0.93) its earlier speed, 1410 MHz, 83 °C, throttled".
std::string sustained_text(const Result& result);

/// "disturbed" and "host-bound", as they apply.
std::vector<std::string> marks_of(const Result& result);
/// What the marks on these results mean.
std::vector<std::string> mark_notes(const std::vector<const Result*>& results);

/// A row for each result, and the lines that go under it.
TextTable results_table(const std::vector<Result>& results);
std::vector<std::string> results_notes(const std::vector<Result>& results);

}  // namespace weft::bench
