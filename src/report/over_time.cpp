// The sensors' readings within a run.
#include <algorithm>

#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"

namespace gpubench::report {
namespace {

constexpr std::size_t kMostReadings = 1000;

struct Sensor {
  const char *title, *unit;
  std::optional<double> SensorReading::*value;
};
constexpr Sensor kSensors[] = {{"SM clock", "MHz", &SensorReading::sm_clock_mhz},
                               {"Power", "W", &SensorReading::power_w},
                               {"Temperature", "\u00b0C", &SensorReading::temperature_c},
                               {"Rate during burn-in", "TFLOP/s", &SensorReading::tflops}};

// Each case's recording starts at zero, so they are laid end to end.
std::vector<Plot::Point> readings_of(const Run& run, const Sensor& sensor) {
  std::vector<Plot::Point> points;
  double start = 0;
  for (const Result* result : run.results) {
    if (!result->telemetry || result->telemetry->series.empty()) continue;
    for (const SensorReading& reading : result->telemetry->series) {
      if (reading.*sensor.value) points.push_back({start + reading.time_s, *(reading.*sensor.value)});
    }
    start += result->telemetry->series.back().time_s;
  }
  return points;
}

// Keeps the lowest and the highest of each stretch, since a dip or a spike is what a reader looks for.
std::vector<Plot::Point> thinned(const std::vector<Plot::Point>& points) {
  if (points.size() <= kMostReadings) return points;
  const std::size_t stretch = 2 * points.size() / kMostReadings + 1;
  std::vector<Plot::Point> kept;
  for (std::size_t first = 0; first < points.size(); first += stretch) {
    const auto part = std::span(points).subspan(first, std::min(stretch, points.size() - first));
    const auto [low, high] = std::ranges::minmax_element(part, {}, &Plot::Point::y);
    kept.push_back(*std::min(low, high));
    kept.push_back(*std::max(low, high));
  }
  return kept;
}

}  // namespace

std::string sensors_section(const ReportData& data) {
  std::string panels;
  for (const Sensor& sensor : kSensors) {
    Plot plot{.x = {.title = "Seconds of sampling, with the cases end to end", .from_zero = true},
              .y = {.title = sensor.unit}};
    for (const Run& run : data.featured) {
      plot.series.push_back({run.name, run.column, Plot::Style::line, thinned(readings_of(run, sensor))});
    }
    if (const std::string chart = draw(std::move(plot)); !chart.empty()) panels += html::panel(sensor.title, chart);
  }
  return html::grid(panels);
}

}  // namespace gpubench::report
