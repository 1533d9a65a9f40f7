#include "weft/data/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "weft/data/limits.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr std::array<std::string_view, 6> kLossNames{"squared", "poisson", "tweedie",
                                                     "mae",     "huber",   "quantile"};

double loss_parameter(std::string_view loss, const std::string& text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  require(
      !text.empty() && std::from_chars(text.data(), end, value).ptr == end && std::isfinite(value),
      "--loss {} needs a number after its colon, not {}", loss, shown(text));
  return value;
}

}  // namespace

Loss Loss::parse(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string name = lowered(trimmed(text.substr(0, colon)));
  const auto* const found = std::ranges::find(kLossNames, name);
  require(found != kLossNames.end(),
          "--loss must be squared, poisson, tweedie:P, mae, huber or quantile:Q, not {}",
          shown(text));
  Loss loss{static_cast<Kind>(found - kLossNames.begin())};
  std::vector<double>& values = loss.parameters;
  if (colon != std::string_view::npos) {
    for (const std::string& word : split_text(text.substr(colon + 1), ","))
      values.push_back(loss_parameter(name, word));
  }
  if (loss.kind == Kind::quantile) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    require(!values.empty() && values.front() > 0 && values.back() < 1,
            "--loss takes quantiles above 0 and below 1, as in quantile:0.1,0.5,0.9, not {}",
            shown(text));
    require(values.size() <= kMaxQuantiles, "--loss takes at most {} quantiles", kMaxQuantiles);
  } else if (loss.kind == Kind::tweedie) {
    if (values.empty()) values = {1.5};
    if (values == std::vector{1.0}) return {Kind::poisson};
    require(values.size() == 1 && values[0] >= 1.001 && values[0] <= 1.999,
            "--loss tweedie takes one power from 1.001 to 1.999, as in tweedie:1.5, not {}",
            shown(text));
  } else if (loss.kind == Kind::huber) {
    require(values.empty() || (values.size() == 1 && values[0] > 0),
            "--loss huber takes one threshold above 0, as in huber:2.5, not {}", shown(text));
  } else {
    require(values.empty(), "--loss {} takes no number, so not {}", name, shown(text));
  }
  return loss;
}

std::string Loss::text() const {
  return fmt::format("{}{}{}", kLossNames.at(static_cast<size_t>(kind)),
                     parameters.empty() ? "" : ":", fmt::join(parameters, ","));
}

}  // namespace weft
