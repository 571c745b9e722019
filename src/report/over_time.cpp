// The sections with time on their axis: sensors within a run, and the trend over many.
#include <fmt/format.h>

#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

constexpr std::size_t kFewestRunsForTrend = 3;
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

std::string trend_of(const cards::Comparison::Row& row, const std::vector<Run>& runs) {
  Plot plot{.x = {.title = "Run"}, .y = {.title = row.headline.unit}, .series = {{.colour = runs.back().column}}};
  std::vector<Plot::Point>& points = plot.series[0].points;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    plot.x.ticks.push_back(static_cast<double>(i));
    const cards::Comparison::Cell& cell = row.cells[runs[i].column];
    if (!cell.figure) continue;
    points.push_back({static_cast<double>(i), cell.figure->value,
                      fmt::format("{}, {}: {}", runs[i].name, runs[i].file->started, quoted_rate(*cell.result))});
  }
  if (points.size() < 2) return "";
  plot.x.ticks.erase(plot.x.ticks.begin() + static_cast<std::ptrdiff_t>(points.back().x) + 1, plot.x.ticks.end());
  plot.x.ticks.erase(plot.x.ticks.begin(), plot.x.ticks.begin() + static_cast<std::ptrdiff_t>(points.front().x));
  // Runs of one day are told apart by their hour.
  const bool one_day = runs.front().file->started.substr(0, 10) == runs.back().file->started.substr(0, 10);
  plot.x.label = [&](double index) {
    const Run& run = runs[static_cast<std::size_t>(index)];
    if (run.file->started.size() < 16) return run.name;
    return one_day ? run.file->started.substr(11, 5) : run.file->started.substr(0, 10);
  };
  const std::string change =
      fmt::format("{:+.1f}% from first to last{}.", 100 * (points.back().y / points.front().y - 1),
                  results::is_better_lower(row.headline) ? "; lower is better" : "");
  return html::panel(title_of(row), draw(std::move(plot)) + html::note(change));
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

std::string trend_section(const ReportData& data) {
  std::string section;
  for (const std::vector<Run>& runs : data.machines) {
    if (runs.size() < kFewestRunsForTrend) continue;
    std::vector<std::string> panels;
    for (const cards::Comparison::Row& row : data.comparison.rows) {
      if (std::string panel = trend_of(row, runs); !panel.empty()) panels.push_back(std::move(panel));
    }
    if (panels.empty()) continue;
    const DeviceInfo& device = *runs.front().device;
    section +=
        html::text("h3", "", fmt::format("{} ({}), {} runs", runs.front().device_name(), device.id, runs.size())) +
        limited_grid(panels);
  }
  return section;
}

}  // namespace gpubench::report
