// A chart of curves and points as inline SVG, with its legend. All text is plain, and is escaped here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace gpubench::report {

struct Plot {
  struct Axis {
    std::string title;
    bool logarithmic = false;
    bool from_zero = false;
    std::vector<double> ticks;                 // Round numbers, if empty. Crowded ones are left out.
    std::function<std::string(double)> label;  // Of a tick; a short number, if empty.
  };
  struct Point {
    double x = 0, y = 0;
    std::string tip;    // Shown under the pointer.
    std::string label;  // Written beside it.
  };
  enum class Style : std::uint8_t { line, thin, dashed, points, line_and_points };
  struct Series {
    std::string name;  // In the legend, if not empty.
    std::size_t colour = 0;
    Style style = Style::line_and_points;
    std::vector<Point> points;
  };
  // An upright line, where something happened.
  struct Mark {
    double x = 0;
    std::string label, tip;
    std::size_t colour = 0;
    bool dashed = false;
  };
  Axis x, y;
  std::vector<Series> series;
  std::vector<Mark> marks;
};

// Leaves out the points that its axes cannot show. Nothing if that is all of them.
std::string draw(Plot plot);

}  // namespace gpubench::report
