#include "weft/models/sweep/search_space.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "weft/models/tuning/option_values.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kMostTrials = 100'000;

/// One option and the values it may take: a list, or else a range.
struct SearchAxis {
  std::string name;
  std::vector<std::string> values;
  double low = 0;
  double high = 0;
  bool whole = false;

  /// `share` is in [0, 1).
  std::string at(double share) const {
    if (!values.empty())
      return values[static_cast<u64>(share * static_cast<double>(values.size()))];
    const double end = whole ? high + 1 : high;
    const bool logarithmic = low > 0 && high >= 10 * low;
    const double value = logarithmic ? low * std::pow(end / low, share) : low + share * (end - low);
    return whole ? fmt::format("{:.0f}", std::floor(value)) : fmt::format("{:.3g}", value);
  }
};

OptionInfo varied_option(std::string name) {
  std::ranges::replace(name, '_', '-');
  const std::vector<OptionInfo> options = option_list();
  const auto option = std::ranges::find(options, name, &OptionInfo::name);
  require(option != options.end(), "--vary: unknown option {}; `weft train --help` lists them",
          shown(name));
  require(is_one_of(option->group, "Columns Model Training Ranking") &&
              !is_one_of(name, "target task tasks weight validation split-by refit") &&
              !is_one_of(name, "user item users items"),
          "--vary: {} must be the same in all trials, so that their scores compare", name);
  return *option;
}

SearchAxis parse_search_axis(const std::string& text) {
  const std::size_t equals = text.find('=');
  require(equals != std::string::npos && equals + 1 < text.size(),
          "--vary takes NAME=A,B or NAME=LOW..HIGH, not {}", shown(text));
  const OptionInfo option = varied_option(text.substr(0, equals));
  SearchAxis axis{.name = std::string(option.name)};
  const std::string values = text.substr(equals + 1);
  const std::vector<std::string> ends = split_text(values, "..");
  if (ends.size() != 2) {
    const bool has_lists = values.find('/') != std::string::npos;
    for (std::string value : has_lists ? split_text(values, "/") : split_list(values)) {
      if (!has_lists && option.is_list) value = joined_list({&value, 1});
      require(!value.empty() || option.is_list, "--vary {} has an empty value", axis.name);
      if (std::ranges::count(axis.values, value) == 0) axis.values.push_back(value);
    }
    return axis;
  }
  const std::string flag = "--vary " + axis.name;
  axis.whole =
      option.value.ends_with('N') || is_digit(option.value.empty() ? ' ' : option.value[0]);
  axis.low =
      axis.whole ? static_cast<double>(parse_whole(flag, ends[0])) : parse_amount(flag, ends[0]);
  axis.high =
      axis.whole ? static_cast<double>(parse_whole(flag, ends[1])) : parse_amount(flag, ends[1]);
  require(axis.low < axis.high, "{}: a range must rise, and {} does not", flag, shown(values));
  return axis;
}

std::vector<TrialSettings> whole_grid(const std::vector<SearchAxis>& axes, const Random& random) {
  std::vector<TrialSettings> grid(1);
  for (const SearchAxis& axis : axes) {
    std::vector<TrialSettings> longer;
    for (const TrialSettings& settings : grid) {
      for (const std::string& value : axis.values)
        longer.emplace_back(settings).emplace_back(axis.name, value);
    }
    grid = std::move(longer);
  }
  for (u64 i = 1; i < grid.size(); ++i) std::swap(grid[i], grid[random.bits(i) % (i + 1)]);
  return grid;
}

/// More draws begin with the same ones, so a sweep can be lengthened.
std::vector<TrialSettings> random_draws(const std::vector<SearchAxis>& axes, u64 draws,
                                        const Random& random) {
  constexpr u64 kTriesForEachDraw = 100;
  std::vector<TrialSettings> drawn;
  std::set<TrialSettings> seen;
  for (u64 attempt = 0; drawn.size() < draws && attempt < kTriesForEachDraw * draws; ++attempt) {
    TrialSettings settings;
    for (const SearchAxis& axis : axes)
      settings.emplace_back(axis.name, axis.at(random.stream(attempt).uniform(settings.size())));
    if (seen.insert(settings).second) drawn.push_back(std::move(settings));
  }
  return drawn;
}

}  // namespace

std::vector<TrialSettings> plan_trials(const std::vector<std::string>& vary, u64 draws, u64 seed) {
  std::vector<SearchAxis> axes;
  double combinations = 1;
  for (const std::string& text : vary) {
    SearchAxis axis = parse_search_axis(text);
    require(std::ranges::count(axes, axis.name, &SearchAxis::name) == 0, "--vary names {} twice",
            axis.name);
    require(!axis.values.empty() || draws > 0,
            "--vary {} is a range, so say how many draws with --trials N", axis.name);
    combinations *= axis.values.empty() ? HUGE_VAL : static_cast<double>(axis.values.size());
    axes.push_back(std::move(axis));
  }
  const bool all = draws == 0 || combinations <= static_cast<double>(draws);
  require(all ? combinations <= kMostTrials : draws <= kMostTrials,
          "a sweep has at most {} trials; draw fewer with --trials N", kMostTrials);
  return all ? whole_grid(axes, Random(seed)) : random_draws(axes, draws, Random(seed));
}

}  // namespace weft
