// What several devices did together: links, all-reduces, scaling, and each rank's figure.
#include <fmt/format.h>

#include <utility>

#include "io/text.hpp"
#include "report/html.hpp"
#include "report/sections.hpp"
#include "results/rates.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

std::string link_panel(const results::TitledTable& titled) {
  std::string notes;
  for (const results::Table::Row& row : titled.table.rows) {
    for (const std::string& note : row.notes) notes += html::note(fmt::format("{}, {}", row.cells.front(), note));
  }
  for (const std::string& note : titled.notes) notes += html::note("All: " + note);
  return html::panel(titled.title, html::table(titled.table) + notes);
}

std::string summary_of(const results::ResultFile& file, const Result& result) {
  std::vector<std::string> parts = {quoted_rate(result), results::whose_figure(file, result)};
  if (const auto percent = results::metric_of(result.metrics, metric::scaling_efficiency_percent))
    parts.push_back(fmt::format("scaling efficiency {:.0f}%", *percent));
  if (const auto total = results::metric_of(result.metrics, metric::total(result.headline)))
    parts.push_back(fmt::format("{} in total", results::metric_text(result.headline, *total)));
  std::erase(parts, "");
  return io::joined(parts);
}

std::string ranks_panel(const results::ResultFile& file, const Result& result) {
  std::string body = html::text("p", "", summary_of(file, result));
  for (const std::string& note : results::team_notes(file, result)) body += html::note(note);
  const std::string ranks = html::table(results::rank_table(file, result));
  body += result.ranks.size() > results::kMostRanksListed
              ? html::folded("All " + io::counted(result.ranks.size(), "rank"), ranks)
              : ranks;
  return html::panel(results::case_title(result), body);
}

std::string concurrent_panel(const results::ResultFile& file) {
  results::Table table{{{"Case"},
                        {"Device"},
                        {"Rate", results::Align::right},
                        {"Alone", results::Align::right},
                        {"Of alone", results::Align::right},
                        {"Total", results::Align::right}}};
  for (const Result& result : file.results) {
    if (!result.metrics.contains(metric::percent_of_alone)) continue;
    table.rows.push_back({{results::case_title(result), result.device, quoted_rate(result),
                           results::figure_text(result, metric::alone(result.headline)),
                           results::percent_text(result, metric::percent_of_alone),
                           results::figure_text(result, metric::total(result.headline))}});
  }
  return table.rows.empty() ? "" : html::panel("All cards at once", html::table(table));
}

std::string teams_in(const results::ResultFile& file) {
  std::vector<std::string> panels;
  for (const results::TitledTable& table : results::link_tables(file)) panels.push_back(link_panel(table));
  for (const Result& result : file.results) {
    if (result.status == Status::ok && !result.ranks.empty() && !results::is_in_link_table(result))
      panels.push_back(ranks_panel(file, result));
  }
  const std::size_t total = panels.size();
  panels.resize(std::min(total, kMostPanels));
  const std::string grid = panels.empty() ? "" : html::element("div", "grid wide", io::joined(panels, ""));
  return grid + note_on_cut(total) + concurrent_panel(file);
}

}  // namespace

std::string teams_section(const ReportData& data) {
  std::string section;
  const results::ResultFile* previous = nullptr;
  for (const Run& run : data.featured) {
    if (std::exchange(previous, run.file) == run.file) continue;
    const std::string body = teams_in(*run.file);
    if (body.empty()) continue;
    const std::string name = data.comparison.columns[run.column].candidate->name();
    section += html::text("h3", "", fmt::format("{} ({})", results::fleet_title(*run.file), name)) + body;
  }
  return section;
}

}  // namespace gpubench::report
