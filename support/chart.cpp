#include "weft/support/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "weft/support/html.h"
#include "weft/support/units.h"

namespace weft {
namespace {

// Narrow enough that the text stays legible on a phone.
constexpr double kChartWidth = 380;
constexpr double kChartHeight = 250;
constexpr double kPlotLeft = 54;
constexpr double kPlotRight = kChartWidth - 20;
constexpr double kPlotTop = 26;
constexpr double kPlotBottom = kChartHeight - 40;

bool is_fitted(const Chart::Axis& axis) {
  return axis.scale == Chart::Scale::fitted || axis.scale == Chart::Scale::whole;
}

/// Maps the values of one axis to places on the chart.
class Ruler {
 public:
  Ruler(const Chart::Axis& axis, const std::set<double>& values, double from, double to)
      : axis_(axis), from_(from), to_(to) {
    const double least = *values.begin();
    const double most = *values.rbegin();
    if (axis.scale == Chart::Scale::measured) {
      ticks_.assign(values.begin(), values.end());
    } else if (axis.scale == Chart::Scale::linear) {
      add_even_ticks(0, most > 0 ? most : 1);
    } else if (is_fitted(axis)) {
      const double start = axis.shows_zero ? std::min(least, 0.0) : least;
      const double smallest = axis.scale == Chart::Scale::whole ? 4 : 1e-9 * std::abs(most);
      add_even_ticks(start,
                     start + (most > start ? std::max(most - start, smallest)
                                           : std::max({std::abs(most) / 10, smallest, 1e-6})));
    } else {
      add_round_ticks(least, most);
    }
    const double margin = axis.scale == Chart::Scale::measured ? 1.15 : 1;
    low_ = warped(ticks_.front() / margin);
    high_ = warped(ticks_.back() * margin);
  }

  double place(double value) const {
    return from_ + (to_ - from_) * std::clamp((warped(value) - low_) / (high_ - low_), 0.0, 1.0);
  }

  /// Each tick's place and text, at least `gap` apart.
  std::vector<std::pair<double, std::string>> labels(double gap) const {
    std::vector<std::pair<double, std::string>> shown;
    for (const double tick : ticks_) {
      if (!shown.empty() && std::abs(place(tick) - shown.back().first) < gap) continue;
      shown.emplace_back(place(tick), html::escaped(label(tick)));
    }
    return shown;
  }

 private:
  double warped(double value) const {
    return axis_.scale == Chart::Scale::linear || is_fitted(axis_)
               ? value
               : std::log(std::max(value, 1e-300));
  }

  void add_even_ticks(double least, double most) {
    const double decade = std::pow(10, std::floor(std::log10((most - least) / 5)));
    double step = 10 * decade;
    for (const double factor : {5, 2, 1}) {
      if (most - least <= 6 * factor * decade) step = factor * decade;
    }
    const double first = std::floor(least / step);
    for (int i = 0; i < 2 || ticks_.back() < most; ++i) ticks_.push_back((first + i) * step);
  }

  /// 1, 2 and 5 in each decade, or 1 alone over a long range.
  void add_round_ticks(double least, double most) {
    const bool sparse = most / least > 100;
    for (int power = static_cast<int>(std::floor(std::log10(least))) - 1;; ++power) {
      for (const double factor : {1, 2, 5}) {
        if (sparse && factor > 1) continue;
        const double tick = factor * std::pow(10, power);
        if (tick < least) ticks_.clear();
        ticks_.push_back(tick);
        if (tick >= most) return;
      }
    }
  }

  std::string label(double tick) const {
    if (axis_.scale == Chart::Scale::measured) return fmt::format("{:g}", tick);
    if (is_fitted(axis_)) {
      const std::string plain = fmt::format("{:.10g}", tick);
      const bool has_digits_to_spare = 100 * (high_ - low_) > std::abs(tick);
      return plain.size() > 6 && std::abs(tick) > 1 && has_digits_to_spare && tick > 0
                 ? with_prefix(tick)
                 : plain;
    }
    std::string text = axis_.format != nullptr ? axis_.format(tick) : with_prefix(tick);
    // Ticks are round, so "2.00 ms" is "2 ms".
    const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
    if (text.find('.') >= end) return text;
    const std::size_t last = text.find_last_not_of('0', end - 1);
    const std::size_t kept = text[last] == '.' ? last : last + 1;
    return text.erase(kept, end - kept);
  }

  const Chart::Axis& axis_;
  double from_;
  double to_;
  double low_ = 0;
  double high_ = 0;
  std::vector<double> ticks_;
};

std::string svg_text(double x, double y, std::string_view anchor, std::string_view html) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     html);
}

std::string axes_svg(const Chart& chart, const Ruler& across, const Ruler& up) {
  std::string grid;
  std::string texts = svg_text(0, 12, "start", html::escaped(chart.y.title)) +
                      svg_text((kPlotLeft + kPlotRight) / 2, kChartHeight - 5, "middle",
                               html::escaped(chart.x.title));
  for (const auto& [x, label] : across.labels(34)) {
    grid += fmt::format("M{:.1f} {}V{}", x, kPlotTop, kPlotBottom);
    texts += svg_text(x, kPlotBottom + 16, "middle", label);
  }
  for (const auto& [y, label] : up.labels(16)) {
    grid += fmt::format("M{} {:.1f}H{}", kPlotLeft, y, kPlotRight);
    texts += svg_text(kPlotLeft - 6, y + 4, "end", label);
  }
  return fmt::format(R"(<path class="grid" d="{}"/>{})", grid, texts);
}

std::string series_svg(const Chart::Series& series, const Ruler& across, const Ruler& up) {
  std::string line;
  std::string marks;
  for (const Chart::Point& point : series.points) {
    const double x = across.place(point.x);
    const double y = up.place(point.y);
    line += fmt::format("{}{:.1f} {:.1f}", line.empty() ? "M" : "L", x, y);
    if (point.error > 0) {
      marks += fmt::format(R"(<path class="error" d="M{:.1f} {:.1f}h10h-5V{:.1f}h5h-10"/>)", x - 5,
                           up.place(point.y - point.error), up.place(point.y + point.error));
    }
    if (point.hint.empty()) continue;
    marks += fmt::format(
        R"(<circle cx="{0:.1f}" cy="{1:.1f}" r="3"/>)"
        R"(<circle class="hit" cx="{0:.1f}" cy="{1:.1f}" r="8"><title>{2}</title></circle>)",
        x, y, html::escaped(point.hint));
  }
  if (series.line != Chart::Line::none) {
    marks.insert(0, fmt::format(R"(<path class="{}" d="{}"/>)",
                                series.line == Chart::Line::dashed ? "dashed" : "solid", line));
  }
  return html::element("g", "series " + html::colour(series.colour), marks) + "\n";
}

bool can_show(const Chart::Axis& axis, double value) {
  if (is_fitted(axis)) return std::abs(value) < 1e100;
  return value < 1e100 && (value > 1e-100 || (value == 0 && axis.scale == Chart::Scale::linear));
}

}  // namespace

std::string chart_html(Chart chart) {
  std::set<double> xs;
  std::set<double> ys;
  for (Chart::Series& series : chart.series) {
    std::erase_if(series.points, [&](const Chart::Point& point) {
      return !can_show(chart.x, point.x) || !can_show(chart.y, point.y);
    });
    for (const Chart::Point& point : series.points) {
      xs.insert(point.x);
      for (const double y : {point.y - point.error, point.y, point.y + point.error}) {
        if (can_show(chart.y, y)) ys.insert(y);
      }
    }
  }
  if (xs.empty()) return "";
  const Ruler across(chart.x, xs, kPlotLeft, kPlotRight);
  const Ruler up(chart.y, ys, kPlotBottom, kPlotTop);
  std::string svg = axes_svg(chart, across, up);
  std::string legend;
  for (const Chart::Series& series : chart.series) {
    svg += series_svg(series, across, up);
    if (!series.points.empty() && !series.name.empty())
      legend += html::keyed(series.colour, series.name);
  }
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{}</svg>{})",
                     kChartWidth, kChartHeight, html::escaped(chart.y.title),
                     html::escaped(chart.x.title), svg, html::element("div", "legend", legend));
}

}  // namespace weft
