#include "weft/support/units.h"

#include <fmt/core.h>
#include <cmath>

namespace weft {
namespace {

std::string three_digits(double value) {
  const double size = std::abs(value);
  if (size < 0.9995) return fmt::format("{:.3g}", value);
  return fmt::format("{:.{}f}", value, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

}  // namespace

std::string with_prefix(double value, std::string_view unit) {
  const char* prefix = " kMGTPE";
  for (; std::abs(value) >= 999.5 && prefix[1] != '\0'; value /= 1000) ++prefix;
  return fmt::format("{}{}{}{}", three_digits(value), unit.empty() ? "" : " ",
                     std::string_view(prefix, *prefix == ' ' ? 0 : 1), unit);
}

std::string as_figure(double value, int decimals) {
  if (value != 0 && std::abs(value) < 0.01) return fmt::format("{:#.{}g}", value, decimals);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string as_duration(double seconds) {
  if (seconds >= 0.9995 || seconds == 0) return three_digits(seconds) + " s";
  if (seconds >= 0.9995e-3) return three_digits(seconds * 1e3) + " ms";
  if (seconds >= 0.9995e-6) return three_digits(seconds * 1e6) + " µs";
  return three_digits(seconds * 1e9) + " ns";
}

std::string as_percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, std::abs(share) < 0.0995 ? 1 : 0);
}

std::string as_factor(double factor) {
  return (factor < 0.9995 ? fmt::format("{:#.2g}", factor) : three_digits(factor)) + "×";
}

std::string with_spread(const std::string& text, double mean, std::optional<double> sd) {
  return sd ? fmt::format("{} ± {:>4}", text, as_percent(*sd / mean)) : text;
}

}  // namespace weft
