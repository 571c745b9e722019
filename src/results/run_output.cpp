#include "results/run_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/units.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"

namespace gpubench {
namespace {

std::optional<double> metric_of(const Result& result, std::string_view key) {
  const auto found = result.metrics.find(key);
  return found == result.metrics.end() ? std::nullopt : std::optional(found->second);
}

std::string spread_text(const Timing& time) {
  if (!time.ci95_s) return "";
  return fmt::format("±{:.1f}%", 100 * ((*time.ci95_s)[1] - (*time.ci95_s)[0]) / 2 / time.median_s);
}

// A model's rate in the terms of what limits it.
std::string hardware_rate(const Result& result) {
  if (result.headline == "tflops" || result.headline == "gbps") return "";
  const std::string_view key = result.peak == "memory" || result.id.find("phase=decode") != std::string::npos ||
                                       !result.metrics.contains("tflops")
                                   ? "gbps"
                                   : "tflops";
  const std::optional<double> rate = metric_of(result, key);
  return rate ? metric_text(key, *rate) : "";
}

// The figures that only some workloads give, and that have no column.
std::string further_metrics(const Result& result) {
  constexpr std::string_view kShown[] = {"tflops",          "gbps", "examples_per_s", "tokens_per_s", "percent_of_peak",
                                         "cpu_wait_percent"};
  std::vector<std::string> figures;
  for (const auto& [key, value] : result.metrics) {
    if (key == result.headline || key.starts_with("joules_") || std::ranges::count(kShown, key) > 0) continue;
    figures.push_back(fmt::format("{} {}", key, value == std::trunc(value) ? to_text(value) : rate_text(value)));
  }
  return joined(figures);
}

Table::Row row_of(const Result& result) {
  Table::Row row{{case_title(result.id), result.work.parameters ? human_count(*result.work.parameters) : ""},
                 notes_of(result)};
  if (result.status != Status::ok) {
    row.cells.emplace_back(result.status == Status::skipped ? "skipped" : "FAILED");
    return row;
  }
  const std::optional<double> percent = metric_of(result, "percent_of_peak");
  row.cells.insert(row.cells.end(),
                   {metric_text(result.headline, headline_of(result)), human_seconds(result.time->median_s),
                    spread_text(*result.time), percent ? fmt::format("{:.0f}%", *percent) : "", hardware_rate(result)});
  if (std::string figures = further_metrics(result); !figures.empty())
    row.notes.insert(row.notes.begin(), std::move(figures));
  return row;
}

std::string sensor_summary(const std::vector<const Result*>& results) {
  std::set<double> clocks, watts, celsius;
  for (const Result* result : results) {
    if (!result->telemetry) continue;
    if (result->telemetry->sm_clock_mhz) clocks.insert(std::round(*result->telemetry->sm_clock_mhz));
    if (result->telemetry->power_w) watts.insert(*result->telemetry->power_w);
    if (result->telemetry->temperature_c) celsius.insert(*result->telemetry->temperature_c);
  }
  std::vector<std::string> parts;
  if (clocks.size() == 1) parts.push_back(fmt::format("{:.0f} MHz", *clocks.begin()));
  if (clocks.size() > 1) parts.push_back(fmt::format("{:.0f} to {:.0f} MHz", *clocks.begin(), *clocks.rbegin()));
  if (!watts.empty()) parts.push_back(fmt::format("up to {:.0f} W", *watts.rbegin()));
  if (!celsius.empty()) parts.push_back(fmt::format("up to {:.0f} C", *celsius.rbegin()));
  return parts.empty() ? "" : fmt::format("Under load: {}.", joined(parts));
}

std::string device_section(const ResultFile& file, const DeviceInfo& device, std::string_view format) {
  std::vector<const Result*> results;
  for (const Result& result : file.results) {
    if (result.device == device.id) results.push_back(&result);
  }
  if (results.empty()) return "";
  Table table{{{"Case"},
               {"Params", Align::right},
               {"Rate", Align::right},
               {"Time", Align::right},
               {"Spread", Align::right},
               {"Of peak", Align::right},
               {"Equals", Align::right}}};
  for (const Result* result : results) table.rows.push_back(row_of(*result));
  drop_empty_columns(table);

  std::string text =
      render_line(device_title(device) + (file.label.empty() ? "" : fmt::format(" ({})", file.label)), format);
  text += render(table, format);
  if (const std::string sensors = sensor_summary(results); !sensors.empty()) text += render_line(sensors, format);
  for (const Result* result : results) text += format_profile(*result, format);
  return text;
}

std::string number_cell(std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; }

// The same first columns in every file, and then whichever other metrics and parameters there are.
Table csv_table(const ResultFile& file) {
  std::vector<std::string> metrics = {"tflops", "gbps", "examples_per_s", "tokens_per_s", "percent_of_peak"};
  std::vector<std::string> params;
  for (const Result& result : file.results) {
    for (const auto& metric : result.metrics) {
      if (std::ranges::count(metrics, metric.first) == 0) metrics.push_back(metric.first);
    }
    for (const auto& param : result.params.entries()) {
      if (std::ranges::count(params, param.first) == 0) params.push_back(param.first);
    }
  }
  Table table{{{"id"},
               {"workload"},
               {"device"},
               {"device_name"},
               {"label"},
               {"status"},
               {"reason"},
               {"warnings"},
               {"headline"},
               {"median_s"},
               {"ci95_low_s"},
               {"ci95_high_s"},
               {"parameters"},
               {"sm_clock_mhz"},
               {"power_w"},
               {"temperature_c"}}};
  for (const std::string& key : metrics) table.columns.push_back({key});
  for (const std::string& key : params)
    table.columns.push_back({std::ranges::count(metrics, key) > 0 ? "param_" + key : key});

  for (const Result& result : file.results) {
    const Timing* time = result.status == Status::ok ? &*result.time : nullptr;
    const auto bound = [&](std::size_t end) {
      return time != nullptr && time->ci95_s ? number_cell(time->ci95_s->at(end)) : "";
    };
    const Telemetry sensors = result.telemetry.value_or(Telemetry{});
    std::vector<std::string> cells = {result.id,
                                      result.workload,
                                      result.device,
                                      std::ranges::find(file.devices, result.device, &DeviceInfo::id)->name,
                                      file.label,
                                      std::string(name_of(result.status)),
                                      result.reason,
                                      joined(result.warnings, "; "),
                                      result.headline,
                                      time != nullptr ? number_cell(time->median_s) : "",
                                      bound(0),
                                      bound(1),
                                      number_cell(result.work.parameters),
                                      number_cell(sensors.sm_clock_mhz),
                                      number_cell(sensors.power_w),
                                      number_cell(sensors.temperature_c)};
    for (const std::string& key : metrics) cells.push_back(number_cell(metric_of(result, key)));
    for (const std::string& key : params)
      cells.push_back(result.params.has(key) ? to_text(*result.params.find(key)) : "");
    table.rows.push_back({std::move(cells)});
  }
  return table;
}

}  // namespace

std::string format_results(const ResultFile& file, std::string_view format) {
  if (format == "json") return to_json_text(file);
  if (format == "csv") return to_csv(csv_table(file));
  std::vector<std::string> sections;
  for (const DeviceInfo& device : file.devices) {
    if (std::string section = device_section(file, device, format); !section.empty())
      sections.push_back(std::move(section));
  }
  return joined(sections, "\n");
}

}  // namespace gpubench
