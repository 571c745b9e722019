#include "results/run_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "io/text.hpp"
#include "io/units.hpp"
#include "results/engine_output.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::results {
namespace {

// A model's rate in the terms of what limits it.
std::string hardware_rate(const Result& result) {
  if (result.headline == "tflops" || result.headline == "gbps") return "";
  if (const auto rate = metric_of(result.metrics, "tokens_per_s");
      rate && result.work.tokens && result.headline == "audio_s_per_s") {
    const double tokens = *result.work.tokens;
    return fmt::format("{:.0f} token{} at {}", tokens, tokens == 1 ? "" : "s", metric_text("tokens_per_s", *rate));
  }
  const std::string_view key = result.peak == "memory" || result.id.find("phase=decode") != std::string::npos ||
                                       !result.metrics.contains("tflops")
                                   ? "gbps"
                                   : "tflops";
  const std::optional<double> rate = metric_of(result.metrics, key);
  return rate ? metric_text(key, *rate) : "";
}

// The figures that only some workloads give, and that have no column.
std::string further_metrics(const Result& result) {
  constexpr std::string_view kShown[] = {"tflops",          "gbps", "examples_per_s", "tokens_per_s", "percent_of_peak",
                                         "cpu_wait_percent"};
  std::vector<std::string> figures;
  for (const auto& [key, value] : result.metrics) {
    if (key == result.headline || key.starts_with("joules_") || std::ranges::count(kShown, key) > 0) continue;
    if (is_team_metric(result, key)) continue;
    figures.push_back(fmt::format("{} {}", key, value == std::trunc(value) ? to_text(value) : rate_text(value)));
  }
  return io::joined(figures);
}

// What goes below a result's row.
std::vector<std::string> remarks_on(const ResultFile& file, const Result& result) {
  std::vector<std::string> notes = notes_of(result);
  if (result.status != Status::ok) return notes;
  const std::vector<std::string> on_team = team_notes(file, result);
  notes.insert(notes.begin(), on_team.begin(), on_team.end());
  notes.insert(notes.begin(), further_metrics(result));
  notes.push_back(further_conditions(result));
  std::erase(notes, "");
  return notes;
}

Table::Row row_of(const ResultFile& file, const Result& result) {
  Table::Row row{{case_title(result.id), result.work.parameters ? io::human_count(*result.work.parameters) : ""},
                 remarks_on(file, result)};
  if (result.status != Status::ok) {
    row.cells.emplace_back(result.status == Status::skipped ? "skipped" : "FAILED");
    return row;
  }
  row.cells.insert(
      row.cells.end(),
      {metric_text(result.headline, headline_of(result)), result.time ? io::human_seconds(result.time->median_s) : "",
       spread_text(result.time.value_or(Timing{})), percent_text(result, "percent_of_peak"), hardware_rate(result),
       related_figure(result, "alone_"), percent_text(result, "percent_of_alone"), related_figure(result, "total_"),
       percent_text(result, "scaling_efficiency_percent")});
  return row;
}

std::string sensor_summary(const std::vector<const Result*>& results) {
  std::set<double> clocks, watts, celsius;
  const auto add = [&](const std::optional<Telemetry>& seen) {
    if (!seen) return;
    if (seen->sm_clock_mhz) clocks.insert(std::round(*seen->sm_clock_mhz));
    if (seen->power_w) watts.insert(*seen->power_w);
    if (seen->temperature_c) celsius.insert(*seen->temperature_c);
  };
  for (const Result* result : results) {
    add(result->telemetry);
    for (const RankResult& rank : result->ranks) add(rank.telemetry);
  }
  std::vector<std::string> parts;
  if (clocks.size() == 1) parts.push_back(fmt::format("{:.0f} MHz", *clocks.begin()));
  if (clocks.size() > 1) parts.push_back(fmt::format("{:.0f} to {:.0f} MHz", *clocks.begin(), *clocks.rbegin()));
  if (!watts.empty()) parts.push_back(fmt::format("up to {:.0f} W", *watts.rbegin()));
  if (!celsius.empty()) parts.push_back(fmt::format("up to {:.0f} C", *celsius.rbegin()));
  return parts.empty() ? "" : fmt::format("Under load: {}.", io::joined(parts));
}

std::string labelled(const std::string& title, const ResultFile& file) {
  return file.label.empty() ? title : fmt::format("{} ({})", title, file.label);
}

Table table_of(const ResultFile& file, const std::vector<const Result*>& results) {
  Table table{{{"Case"},
               {"Params", Align::right},
               {"Rate", Align::right},
               {"Time", Align::right},
               {"Spread", Align::right},
               {"Of peak", Align::right},
               {"Throughput", Align::right},
               {"Alone", Align::right},
               {"Of alone", Align::right},
               {"Total", Align::right},
               {"Scaling", Align::right}}};
  for (const Result* result : results) table.rows.push_back(row_of(file, *result));
  drop_empty_columns(table);
  return table;
}

std::string section(const ResultFile& file, const std::string& title, const std::function<bool(const Result&)>& has,
                    std::string_view format) {
  std::vector<const Result*> results;
  for (const Result& result : file.results) {
    if (!is_in_link_table(result) && has(result)) results.push_back(&result);
  }
  if (results.empty()) return "";

  std::vector<EnginePair> pairs = engine_pairs(file.results);
  std::erase_if(pairs, [&](const EnginePair& pair) { return !has(file.results[pair.llama_cpp]); });
  std::set<const Result*> paired;
  for (const EnginePair& pair : pairs)
    paired.insert({&file.results[pair.llama_cpp], &file.results[pair.gpubench.value_or(pair.llama_cpp)]});
  std::vector<const Result*> others = results;
  std::erase_if(others, [&](const Result* result) { return paired.contains(result); });

  std::string text = render_line(labelled(title, file), format);
  if (!others.empty()) text += render(table_of(file, others), format);
  if (!others.empty() && !pairs.empty() && format != "markdown") text += '\n';
  if (!pairs.empty()) {
    text += format_engine_pairs(
        file.results, pairs, [&](const Result& result) { return remarks_on(file, result); }, format);
  }
  if (const std::string sensors = sensor_summary(results); !sensors.empty()) text += render_line(sensors, format);
  for (const Result* result : results) text += format_profile(*result, format);
  return text;
}

// One for each device, one for what they did together, and one for each table of links.
std::vector<std::string> sections_of(const ResultFile& file, std::string_view format) {
  std::vector<std::string> sections;
  const bool many = file.devices.size() > 1;
  const auto is_together = [&](const Result& result) { return many && is_joint(result); };
  for (const DeviceInfo* subject : subjects_of(file)) {
    const auto is_own = [&](const Result& result) { return !is_together(result) && is_listed_under(result, *subject); };
    const std::string title =
        many && subject->rank ? fmt::format("The slowest of {}", fleet_title(file)) : device_title(*subject);
    sections.push_back(section(file, title, is_own, format));
  }
  if (many) sections.push_back(section(file, fmt::format("Together, {}", fleet_title(file)), is_together, format));
  for (const auto& [title, table, notes] : link_tables(file)) {
    sections.push_back(render_line(labelled(title, file), format) + render(table, format));
    for (const std::string& note : notes) sections.back() += render_line("All: " + note, format);
  }
  for (const Result& result : file.results) {
    if (is_in_link_table(result)) sections.push_back(format_profile(result, format));
  }
  std::erase(sections, "");
  return sections;
}

std::string number_cell(std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; }

// The ranks, each one's headline figure where it has one, and the outliers, all with spaces between.
std::vector<std::string> rank_cells(const Result& result) {
  std::vector<std::string> ranks, figures, outliers;
  for (const RankResult& rank : result.ranks) {
    ranks.push_back(std::to_string(rank.rank));
    if (const auto figure = metric_of(rank.metrics, result.headline)) figures.push_back(number_cell(figure));
    if (rank.outlier) outliers.push_back(ranks.back());
  }
  return {io::joined(ranks, " "), io::joined(figures, " "), io::joined(outliers, " ")};
}

void add_rank_columns(Table& table, const ResultFile& file) {
  if (std::ranges::all_of(file.results, [](const Result& result) { return result.ranks.empty(); })) return;
  table.columns.insert(table.columns.end(), {{"ranks"}, {"rank_figures"}, {"outlier_ranks"}});
  for (std::size_t i = 0; i < file.results.size(); ++i)
    std::ranges::move(rank_cells(file.results[i]), std::back_inserter(table.rows[i].cells));
}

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
    const Timing* time = result.status == Status::ok && result.time ? &*result.time : nullptr;
    const auto bound = [&](std::size_t end) {
      return time != nullptr && time->ci95_s ? number_cell(time->ci95_s->at(end)) : "";
    };
    const Telemetry sensors = result.telemetry.value_or(Telemetry{});
    std::vector<std::string> cells = {result.id,
                                      result.workload,
                                      result.device,
                                      team_name(team_of(file, result)),
                                      file.label,
                                      std::string(name_of(result.status)),
                                      result.reason,
                                      io::joined(result.warnings, "; "),
                                      result.headline,
                                      time != nullptr ? number_cell(time->median_s) : "",
                                      bound(0),
                                      bound(1),
                                      number_cell(result.work.parameters),
                                      number_cell(sensors.sm_clock_mhz),
                                      number_cell(sensors.power_w),
                                      number_cell(sensors.temperature_c)};
    for (const std::string& key : metrics) cells.push_back(number_cell(metric_of(result.metrics, key)));
    for (const std::string& key : params)
      cells.push_back(result.params.has(key) ? to_text(*result.params.find(key)) : "");
    table.rows.push_back({std::move(cells)});
  }
  add_rank_columns(table, file);
  return table;
}

}  // namespace

std::string spread_text(const Timing& time) {
  if (!time.ci95_s) return "";
  return fmt::format("±{:.1f}%", 100 * ((*time.ci95_s)[1] - (*time.ci95_s)[0]) / 2 / time.median_s);
}

std::string format_results(const ResultFile& file, std::string_view format) {
  if (format == "json") return to_json_text(file);
  if (format == "csv") return to_csv(csv_table(file));
  return io::joined(sections_of(file, format), "\n");
}

}  // namespace gpubench::results
