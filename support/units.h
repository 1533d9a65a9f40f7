#pragma once

#include <optional>
#include <string>
#include <string_view>

// Figures as people read them.
namespace weft {

/// Three significant digits: "12.3k", "4.56 GB/s".
std::string with_prefix(double value, std::string_view unit = "");
/// With so many decimals or, for a value under 0.01, so many significant digits.
std::string as_figure(double value, int decimals);
/// "12.3 µs".
std::string as_duration(double seconds);
/// "12%".
std::string as_percent(double share);
/// "1.23×".
std::string as_factor(double factor);
/// "12.3 ms ± 2%".
std::string with_spread(const std::string& text, double mean, std::optional<double> sd);

}  // namespace weft
