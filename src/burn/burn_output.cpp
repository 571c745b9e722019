#include "burn/burn_output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/log.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"

namespace gpubench::burn {
namespace {

std::string clock_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string whole_text(std::optional<double> value) { return value ? fmt::format("{:.0f}", *value) : ""; }

const SensorReading* latest(const Result& result) {
  return result.telemetry && !result.telemetry->series.empty() ? &result.telemetry->series.back() : nullptr;
}

std::optional<double> metric(const Result& result, std::string_view name) {
  const auto found = result.metrics.find(name);
  return found != result.metrics.end() ? std::optional(found->second) : std::nullopt;
}

std::string live_line(const std::string& name, const Result& result, double duration_s) {
  const SensorReading* now = latest(result);
  if (now == nullptr) return fmt::format("{}  {}", name, result.status == Status::failed ? "FAULT" : "not started");
  std::optional<double> tflops;  // The memory test has none of its own.
  for (const SensorReading& point : result.telemetry->series) tflops = point.tflops ? point.tflops : tflops;
  std::string line = fmt::format("{}  {}/{}  {:8}  {} TFLOP/s", name, clock_text(now->time_s), clock_text(duration_s),
                                 now->tflops ? "products" : "memory", results::rate_text(tflops.value()));
  if (now->temperature_c) line += fmt::format("  {:.0f} C", *now->temperature_c);
  if (now->power_w) line += fmt::format("  {:.0f} W", *now->power_w);
  if (now->sm_clock_mhz) line += fmt::format("  {:.0f} MHz", *now->sm_clock_mhz);
  line += "  " + io::counted(now->errors.value_or(0), "error");
  return line + (result.status == Status::failed       ? "  FAULT"
                 : metric(result, "throttled_after_s") ? "  throttled"
                                                       : "");
}

std::string verdict_word(const Result& result, bool complete) {
  if (result.status == Status::ok) return complete ? "PASS" : "PASS SO FAR";
  return result.status == Status::failed ? "FAULT" : "NOT TESTED";
}

// The clock and the power are why the two rates differ, so a device that tells neither has no such lines.
void add_conditions(std::vector<std::string>& notes, const Result& result) {
  for (const auto& [phase, key] :
       {std::pair<std::string, std::string>{"burst", "burst_tflops"}, {"sustained", "tflops"}}) {
    std::vector<std::string> readings;
    if (const auto clock = metric(result, phase + "_sm_clock_mhz")) readings.push_back(whole_text(clock) + " MHz");
    if (const auto power = metric(result, phase + "_power_w")) readings.push_back(whole_text(power) + " W");
    if (readings.empty()) continue;
    notes.push_back(fmt::format("{}: {} TFLOP/s for {} at {}", phase, results::rate_text(result.metrics.at(key)),
                                io::human_seconds(result.metrics.at(phase + "_duration_s")),
                                io::joined(readings, " and ")));
  }
}

results::Table::Row row_of(const DeviceInfo& device, const Result& result, bool complete) {
  const auto rate = [&](std::string_view name) {
    return metric(result, name) ? results::rate_text(*metric(result, name)) : "";
  };
  const Telemetry sensors = result.telemetry.value_or(Telemetry{});
  const SensorReading* last = latest(result);
  return {.cells = {results::rank_name(device), verdict_word(result, complete),
                    last != nullptr ? whole_text(last->time_s) : "",
                    last != nullptr ? std::to_string(last->errors.value_or(0)) : "", rate("burst_tflops"),
                    rate("tflops"), whole_text(metric(result, "throttled_after_s")), whole_text(sensors.temperature_c),
                    whole_text(sensors.power_w), whole_text(sensors.sm_clock_mhz)},
          .notes = texts_of(result.warnings)};
}

}  // namespace

void LiveView::show(std::span<const Result> results) {
  tenths_logged_.resize(results.size(), -1);
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < results.size(); ++i) {
    lines.push_back(live_line(results::rank_name(devices_[i]), results[i], duration_s_));
    const SensorReading* now = latest(results[i]);
    const int tenths = now != nullptr ? static_cast<int>(std::min(10 * now->time_s / duration_s_, 10.0)) : -1;
    if (tenths > tenths_logged_[i]) io::log_info(lines.back());
    tenths_logged_[i] = tenths;
  }
  io::show_status(io::joined(lines, "\n"));
}

std::string burn_verdict(const DeviceInfo& device, const Result& result, bool complete) {
  const std::string start = fmt::format("{}: {} ({}{})", verdict_word(result, complete), results::rank_name(device),
                                        device.name, device.pci_address.empty() ? "" : ", PCI " + device.pci_address);
  if (result.status != Status::ok) return fmt::format("{}: {}", start, result.reason);
  const auto count = [&](std::string_view name) { return static_cast<std::size_t>(metric(result, name).value_or(0)); };
  return fmt::format("{}: no wrong bit in {} ({}, size {}) and {} over {}. It sustained {:.0f}% of its burst rate.",
                     start, io::counted(count("products"), "matrix product"), result.params.text("dtype"),
                     result.params.integer("size"), io::counted(count("memory_rounds"), "memory test round"),
                     io::human_bytes(result.metrics.at("memory_tested_bytes")),
                     100 * result.metrics.at("tflops") / result.metrics.at("burst_tflops"));
}

std::string format_burn(const results::ResultFile& file, std::string_view format) {
  if (format == "json") return to_json_text(file);
  results::Table table{.columns = {{"device"}, {"verdict"}}};
  for (const char* title : {"seconds", "errors", "burst TFLOP/s", "sustained TFLOP/s", "throttled after s", "max C",
                            "mean W", "mean MHz"}) {
    table.columns.push_back({title, results::Align::right});
  }
  std::string verdicts;
  for (std::size_t i = 0; i < file.results.size(); ++i) {
    const std::string verdict = burn_verdict(file.devices[i], file.results[i], file.complete);
    table.rows.push_back(row_of(file.devices[i], file.results[i], file.complete));
    if (format == "csv") {
      table.rows.back().notes.push_back(verdict);
    } else {
      add_conditions(table.rows.back().notes, file.results[i]);
    }
    verdicts += results::render_line(verdict, format, results::kScreenWidth);
  }
  if (format == "csv") return to_csv(table);
  results::drop_empty_columns(table);
  if (format != "markdown") {
    table.width = results::kScreenWidth;
    results::drop_columns_to_fit(table, {"verdict", "mean MHz", "mean W", "burst TFLOP/s"});  // The notes have them.
  }
  return verdicts + '\n' + render(table, format);
}

}  // namespace gpubench::burn
