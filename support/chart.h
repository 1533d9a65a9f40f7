#pragma once

#include <string>
#include <vector>

namespace weft {

/// Lines and points on two axes.
struct Chart {
  static constexpr std::size_t kGrey = 6;  ///< The colour of a line to compare with.

  enum class Scale {
    linear,  ///< From 0.
    fitted,  ///< Linear, over the range of the points.
    whole,   ///< The same, with ticks at whole numbers.
    logarithmic,
    measured  ///< Logarithmic, with ticks at the points themselves.
  };

  struct Axis {
    std::string title;
    Scale scale = Scale::logarithmic;
    std::string (*format)(double) = nullptr;  ///< Null for "1.5k".
    bool shows_zero = false;                  ///< For `fitted`.
  };

  struct Point {
    double x = 0;
    double y = 0;
    double error = 0;  ///< A bar from y - error to y + error.
    std::string hint;  ///< Shown on hovering. Only a point with a hint gets a dot.
  };

  enum class Line { solid, dashed, none };

  struct Series {
    std::string name;  ///< Without one it is not in the legend.
    std::size_t colour = 0;
    std::vector<Point> points;
    Line line = Line::solid;
  };

  Axis x;
  Axis y;
  std::vector<Series> series;
};

/// Inline SVG and a legend. Points that their axes cannot show are left out.
std::string chart_html(Chart chart);

}  // namespace weft
