#include "report/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/text.hpp"
#include "report/html.hpp"

namespace gpubench::report {
namespace {

// About the width of a phone, so that text keeps its size there.
constexpr double kWidth = 340, kHeight = 220;
constexpr double kLeft = 44, kRight = kWidth - 12, kTop = 22, kBottom = kHeight - 36;
constexpr double kLetterWidth = 6.5, kLineHeight = 14;

std::string short_number(double value) {
  if (std::abs(value) >= 1e6 && std::abs(value) < 1e9) return fmt::format("{:g}M", value / 1e6);
  return std::abs(value) >= 1e4 && std::abs(value) < 1e6 ? fmt::format("{:g}k", value / 1e3)
                                                         : fmt::format("{:.5g}", value);
}

// From values to places on one axis.
class Scale {
 public:
  Scale(const Plot::Axis& axis, const std::vector<double>& values, double start, double end)
      : axis_(axis),
        start_(start),
        end_(end),
        low_(along(std::ranges::min(values))),
        high_(along(std::ranges::max(values))) {
    if (axis.from_zero) low_ = std::min(low_, 0.0);
    const double least = axis.logarithmic ? 0.05 : std::max(std::abs(high_) * 0.01, 1e-9);
    const double margin = std::max((high_ - low_) * 0.06, least);
    if (!axis.from_zero) low_ -= margin;
    high_ += margin;
  }

  double place(double value) const { return start_ + (along(value) - low_) / (high_ - low_) * (end_ - start_); }
  std::string label(double value) const { return axis_.label ? axis_.label(value) : short_number(value); }

  std::vector<double> ticks() const {
    if (!axis_.ticks.empty()) return axis_.ticks;
    std::vector<double> candidates = axis_.logarithmic ? decades() : steps();
    std::erase_if(candidates, [&](double tick) { return along(tick) < low_ || along(tick) > high_; });
    return candidates;
  }

 private:
  double along(double value) const { return axis_.logarithmic ? std::log10(value) : value; }

  std::vector<double> decades() const {
    std::vector<double> ticks;
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const int digit : {1, 2, 5}) {
        if (digit == 1 || high_ - low_ < 2.2) ticks.push_back(digit * std::pow(10.0, power));
      }
    }
    return ticks;
  }

  std::vector<double> steps() const {
    constexpr int kMostSteps = 6;
    const double rough = (high_ - low_) / kMostSteps;
    double step = std::pow(10.0, std::floor(std::log10(rough)));
    step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : 2;
    std::vector<double> ticks;
    for (int i = 0; i <= kMostSteps; ++i) ticks.push_back((std::ceil(low_ / step) + i) * step);
    return ticks;
  }

  const Plot::Axis& axis_;
  double start_, end_, low_, high_;
};

std::string words(double x, double y, std::string_view anchor, std::string_view content) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     io::xml_escaped(content));
}

std::string draw_axes(const Plot& plot, const Scale& x, const Scale& y) {
  std::string svg =
      words(0, 11, "start", plot.y.title) + words((kLeft + kRight) / 2, kHeight - 4, "middle", plot.x.title);
  double free_from = kHeight;
  for (const double tick : y.ticks()) {
    const double place = y.place(tick);
    if (place > free_from) continue;
    svg += fmt::format(R"(<path class="rule" d="M{} {:.1f}H{}"/>)", kLeft, place, kRight);
    svg += words(kLeft - 5, place + 4, "end", y.label(tick));
    free_from = place - kLineHeight;
  }
  free_from = 0;
  for (const double tick : x.ticks()) {
    const std::string label = x.label(tick);
    const double half = static_cast<double>(label.size()) * kLetterWidth / 2;
    const double centre = std::min(x.place(tick), kWidth - half);
    if (centre - half < free_from) continue;
    svg += fmt::format(R"(<path class="rule" d="M{:.1f} {}V{}"/>)", x.place(tick), kTop, kBottom);
    svg += words(centre, kBottom + kLineHeight, "middle", label);
    free_from = centre + half + kLetterWidth;
  }
  return svg;
}

std::string draw_series(const Plot::Series& series, const Scale& x, const Scale& y) {
  using enum Plot::Style;
  std::string path, marks;
  for (const Plot::Point& point : series.points) {
    const double across = x.place(point.x), down = y.place(point.y);
    path += fmt::format("{:.1f},{:.1f} ", across, down);
    if (series.style == points || series.style == line_and_points || series.points.size() == 1) {
      marks += fmt::format(R"(<circle class="fill" cx="{:.1f}" cy="{:.1f}" r="3.5">{}</circle>)", across, down,
                           html::text("title", "", point.tip));
    }
    if (!point.label.empty()) marks += words(across, down + kLineHeight, "middle", point.label);
  }
  if (series.style != points) {
    marks.insert(0, fmt::format(R"(<polyline class="curve{}" points="{}"/>)",
                                series.style == dashed ? " dashed"
                                : series.style == thin ? " thin"
                                                       : "",
                                path));
  }
  return html::element("g", html::colour(series.colour), marks);
}

std::string draw_marks(const std::vector<Plot::Mark>& marks, const Scale& x) {
  std::string svg;
  double free_from = 0;
  for (const Plot::Mark& mark : marks) {
    const double across = x.place(mark.x);
    if (across < kLeft || across > kRight) continue;
    svg += fmt::format(R"(<path class="curve {}{}" d="M{:.1f} {}V{}">{}</path>)", html::colour(mark.colour),
                       mark.dashed ? " dashed" : "", across, kTop, kBottom, html::text("title", "", mark.tip));
    if (mark.label.empty() || across < free_from) continue;
    svg += words(across, kTop - 2, "middle", mark.label);
    free_from = across + static_cast<double>(mark.label.size() + 1) * kLetterWidth;
  }
  return svg;
}

std::string legend_of(const Plot& plot) {
  std::string entries;
  for (const Plot::Series& series : plot.series) {
    if (series.name.empty() || series.points.empty()) continue;
    const char* mark = series.style == Plot::Style::dashed ? "&#8211;&#8211;" : "&#9679;";
    entries +=
        html::element("span", "", html::element("i", html::colour(series.colour), mark) + io::xml_escaped(series.name));
  }
  return html::element("div", "legend", entries);
}

bool can_show(const Plot::Axis& axis, double value) {
  return std::abs(value) < 1e30 && (!axis.logarithmic || value > 1e-30);
}

}  // namespace

std::string draw(Plot plot) {
  std::vector<double> xs, ys;
  for (Plot::Series& series : plot.series) {
    std::erase_if(series.points,
                  [&](const Plot::Point& p) { return !can_show(plot.x, p.x) || !can_show(plot.y, p.y); });
    for (const Plot::Point& point : series.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  if (xs.empty()) return "";
  const Scale x(plot.x, xs, kLeft, kRight), y(plot.y, ys, kBottom, kTop);
  std::string svg = draw_axes(plot, x, y) + draw_marks(plot.marks, x);
  for (const Plot::Series& series : plot.series) svg += draw_series(series, x, y);
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{}</svg>)", kWidth, kHeight,
                     io::xml_escaped(plot.y.title), io::xml_escaped(plot.x.title), svg) +
         legend_of(plot);
}

}  // namespace gpubench::report
