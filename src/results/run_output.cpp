#include "results/run_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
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

// With this few rows there is room below each for the figures of the columns that do not fit.
constexpr std::size_t kFewRows = 3;

// A model's rate in the terms of what limits it.
std::string hardware_rate(const Result& result) {
  if (result.headline == metric::tflops || result.headline == metric::gbps) return "";
  if (result.headline == metric::audio_s_per_s && result.work.tokens && result.metrics.contains(metric::tokens_per_s)) {
    const double tokens = *result.work.tokens;
    return fmt::format("{:.0f} token{} at {}", tokens, tokens == 1 ? "" : "s",
                       figure_text(result, metric::tokens_per_s));
  }
  const bool reads_memory = result.peak == "memory" || text_param(result, "phase") == "decode";
  return figure_text(result, reads_memory || !result.metrics.contains(metric::tflops) ? metric::gbps : metric::tflops);
}

// The figures that only some workloads give, and that have no column.
std::string further_metrics(const Result& result) {
  using namespace metric;
  const std::array shown = {result.headline, tflops,          gbps, examples_per_s, tokens_per_s,
                            percent_of_peak, cpu_wait_percent};
  std::vector<std::string> figures;
  for (const auto& [key, value] : result.metrics) {
    if (std::ranges::count(shown, key, &Metric::key) > 0 || is_energy(key) || is_team_metric(result, key)) continue;
    figures.push_back(fmt::format("{} {}", key, value == std::trunc(value) ? to_text(value) : rate_text(value)));
  }
  return io::joined(figures);
}

// Warnings of these kinds differ only in their numbers, so where there are several one sentence stands for all.
void merge_like_warnings(std::vector<Result>& results) {
  for (const Warning& general :
       {Warning("the processor was busy with other work", Warning::Kind::cpu_wait),
        Warning("the data is small beside the cache, so GB/s may not be the speed of memory", Warning::Kind::cached)}) {
    std::set<std::string> texts;
    for (const Result& result : results) {
      for (const Warning& warning : result.warnings) {
        if (warning.kind == general.kind) texts.insert(warning.text);
      }
    }
    if (texts.size() < 2) continue;
    for (Result& result : results) {
      if (std::erase_if(result.warnings, [&](const Warning& warning) { return warning.kind == general.kind; }) > 0)
        result.warnings.push_back(general);
    }
  }
}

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
  Table::Row row{{case_title(result), result.work.parameters ? io::human_count(*result.work.parameters) : ""},
                 remarks_on(file, result)};
  if (result.status != Status::ok) {
    row.cells.emplace_back(result.status == Status::skipped ? "skipped" : "FAILED");
    return row;
  }
  row.cells.insert(row.cells.end(),
                   {figure_text(result, result.headline), result.time ? io::human_seconds(result.time->median_s) : "",
                    spread_text(result.time.value_or(Timing{})), percent_text(result, metric::percent_of_peak),
                    hardware_rate(result), figure_text(result, metric::alone(result.headline)),
                    percent_text(result, metric::percent_of_alone), figure_text(result, metric::total(result.headline)),
                    percent_text(result, metric::scaling_efficiency_percent)});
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
  std::map<std::string, std::set<std::string>> shapes;  // By title: two folders may each have a config.json.
  const auto shape_of = [](const Result& result) {
    return result.params.has("shape") ? to_text(*result.params.find("shape")) : "";
  };
  for (const Result* result : results) {
    table.rows.push_back(row_of(file, *result));
    shapes[table.rows.back().cells[0]].insert(shape_of(*result));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (std::string& title = table.rows[i].cells[0]; shapes[title].size() > 1)
      title += " shape=" + shape_of(*results[i]);
  }
  drop_empty_columns(table);
  return table;
}

void fit_to_screen(Table& table, bool has_room) {
  const Table whole = table;
  table.width = kScreenWidth;
  drop_columns_to_fit(table, {"Throughput", "Params", "Time", "Alone", "Spread"});
  for (std::size_t row = 0; has_room && row < table.rows.size(); ++row) {
    std::vector<std::string> dropped;
    for (std::size_t i = 0; i < whole.columns.size(); ++i) {
      const std::string &title = whole.columns[i].title, &cell = whole.rows[row].cells[i];
      if (!cell.empty() && std::ranges::count(table.columns, title, &Table::Column::title) == 0)
        dropped.push_back(fmt::format("{} {}", title, cell));
    }
    if (!dropped.empty()) table.rows[row].notes.insert(table.rows[row].notes.begin(), io::joined(dropped));
  }
}

struct Section {
  std::string title;
  std::vector<Table> tables;
  std::vector<std::string> lines;  // Below the tables.
};

Section section_of(const ResultFile& file, const std::string& title, const std::function<bool(const Result&)>& has) {
  std::vector<const Result*> results;
  for (const Result& result : file.results) {
    if (!is_in_link_table(result) && has(result)) results.push_back(&result);
  }
  std::vector<EnginePair> pairs = engine_pairs(file.results);
  std::erase_if(pairs, [&](const EnginePair& pair) { return !has(file.results[pair.llama_cpp]); });
  Section section{labelled(title, file), {}, {engine_disclaimer(file.results, pairs), sensor_summary(results)}};

  std::set<const Result*> paired;
  for (const EnginePair& pair : pairs)
    paired.insert({&file.results[pair.llama_cpp], &file.results[pair.gpubench.value_or(pair.llama_cpp)]});
  std::erase_if(results, [&](const Result* result) { return paired.contains(result); });
  if (!results.empty()) section.tables.push_back(table_of(file, results));
  if (!pairs.empty())
    section.tables.push_back(
        engine_table(file.results, pairs, [&](const Result& result) { return remarks_on(file, result); }));
  return section;
}

// One for each device, one for what they did together, and one for each table of links.
std::vector<Section> sections_of(const ResultFile& file) {
  std::vector<Section> sections;
  const bool many = file.devices.size() > 1;
  const auto is_together = [&](const Result& result) { return many && is_joint(result); };
  for (const DeviceInfo* subject : subjects_of(file)) {
    const auto is_own = [&](const Result& result) { return !is_together(result) && is_listed_under(result, *subject); };
    const std::string title =
        many && subject->rank ? fmt::format("The slowest of {}", fleet_title(file)) : device_title(*subject);
    sections.push_back(section_of(file, title, is_own));
  }
  if (many) sections.push_back(section_of(file, fmt::format("Together, {}", fleet_title(file)), is_together));
  for (auto& [title, table, notes] : link_tables(file)) {
    for (Table::Row& row : table.rows) row.notes.insert(row.notes.end(), notes.begin(), notes.end());
    sections.push_back({labelled(title, file), {std::move(table)}});
  }
  std::erase_if(sections, [](const Section& section) { return section.tables.empty(); });
  return sections;
}

std::string screen_of(ResultFile file, std::string_view format, bool verbose) {
  if (!verbose) merge_like_warnings(file.results);
  std::vector<Section> sections = sections_of(file);
  std::vector<Table*> tables;
  for (Section& section : sections) {
    for (Table& table : section.tables) tables.push_back(&table);
  }
  const std::vector<std::string> footnotes = take_repeated_notes(tables);
  const bool is_narrow = !verbose && format != "markdown";
  const std::size_t width = is_narrow ? kScreenWidth : kLineWidth;

  std::vector<std::string> texts;
  for (Section& section : sections) {
    std::string& text = texts.emplace_back(render_line(section.title, format, width));
    for (Table& table : section.tables) {
      if (is_narrow) fit_to_screen(table, file.results.size() <= kFewRows);
      if (&table != &section.tables.front() && format != "markdown") text += '\n';
      text += render(table, format);
    }
    for (const std::string& line : section.lines) text += line.empty() ? "" : render_line(line, format, width);
  }
  std::string text = io::joined(texts, "\n");
  for (const std::string& line : footnotes) text += render_line(line, format, width);
  for (const Result& result : file.results) text += format_profile(result, format);
  return text;
}

}  // namespace

std::string spread_text(const Timing& time) {
  if (!time.ci95_s) return "";
  return fmt::format("±{:.1f}%", 100 * ((*time.ci95_s)[1] - (*time.ci95_s)[0]) / 2 / time.median_s);
}

std::string format_results(const ResultFile& file, std::string_view format, bool verbose) {
  if (format == "json") return to_json_text(file);
  return format == "csv" ? results_csv(file) : screen_of(file, format, verbose);
}

}  // namespace gpubench::results
