// Each case over many runs of one card, with its steps and the changes of set-up marked.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "gate/history.hpp"
#include "io/text.hpp"
#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

constexpr std::size_t kFewestRunsForTrend = 3;
constexpr std::size_t kMostDots = 40;
constexpr std::size_t kMostOpenPanels = 18;  // The cards after these are folded.
constexpr std::size_t kMostMarksOfAKind = 12;
constexpr std::size_t kRunColour = 0, kFitColour = 1, kFasterColour = 2, kSlowerColour = 4, kSetupColour = 7;

// By the run that first had them.
using SetupChanges = std::map<std::size_t, std::vector<gate::Change>>;

// What changes all the time, as a commit does, is named only at a step.
SetupChanges changes_of(const gate::CardHistory& card) {
  SetupChanges changes;
  std::map<std::string, std::size_t> counts;
  for (std::size_t run = 1; run < card.runs.size(); ++run) {
    changes[run] = gate::setup_changes(card.runs[run - 1], card.runs[run]);
    for (const gate::Change& change : changes[run]) ++counts[change.what];
  }
  const std::size_t most = std::clamp<std::size_t>(card.runs.size() / 2, 1, kMostMarksOfAKind);
  for (auto& [run, found] : changes) std::erase_if(found, [&](const auto& one) { return counts[one.what] > most; });
  std::erase_if(changes, [](const auto& entry) { return entry.second.empty(); });
  return changes;
}

std::string changes_text(const std::vector<gate::Change>& changes) {
  std::vector<std::string> texts;
  for (const gate::Change& change : changes) texts.push_back(change.text());
  return io::joined(texts, "; ");
}

// Runs of one day are told apart by their hour.
std::string time_of(const gate::CardRuns& runs, std::size_t run) {
  const results::ResultFile& file = *runs[run].file;
  if (file.started.size() < 16) return fmt::format("run {}", run + 1);
  const bool one_day = gate::date_of(*runs.front().file) == gate::date_of(*runs.back().file);
  return one_day ? file.started.substr(11, 5) : std::string(gate::date_of(file));
}

Plot::Series runs_series(const gate::CaseHistory& history, const gate::CardRuns& runs) {
  const bool has_dots = history.points.size() <= kMostDots;
  Plot::Series series{.colour = kRunColour, .style = has_dots ? Plot::Style::line_and_points : Plot::Style::thin};
  for (const auto& [run, result] : history.points) {
    Plot::Point& point =
        series.points.emplace_back(Plot::Point{static_cast<double>(run), results::headline_of(*result)});
    const results::ResultFile& file = *runs[run].file;
    if (has_dots) point.tip = fmt::format("{} {}: {}", file.label, file.started, quoted_rate(*result));
  }
  return series;
}

Plot::Series fitted_series(const gate::CaseHistory& history) {
  constexpr std::size_t kPointsPerLine = 16;  // A steady drift is a curve on this axis.
  Plot::Series series{.colour = kFitColour, .style = Plot::Style::line};
  const double sign = results::is_better_lower(history.latest().headline) ? 1 : -1;
  for (const gate::Segment& segment : history.segments) {
    for (std::size_t i = segment.begin; i < segment.end; ++i) {
      if ((i - segment.begin) % kPointsPerLine == 0 || i + 1 == segment.end)
        series.points.push_back({static_cast<double>(history.points[i].run), std::exp(sign * segment.at(i))});
    }
  }
  return series;
}

std::string trend_of(const gate::CaseHistory& history, const gate::CardRuns& runs, const SetupChanges& changes) {
  const Result& latest = history.latest();
  Plot plot{.x = {.title = "Run", .label = [&](double run) { return time_of(runs, static_cast<std::size_t>(run)); }},
            .y = {.title = latest.headline.unit},
            .series = {runs_series(history, runs)}};
  for (const gate::CaseHistory::Point& point : history.points) plot.x.ticks.push_back(static_cast<double>(point.run));
  if (!history.steps.empty() || history.drift_percent != 0) plot.series.push_back(fitted_series(history));
  for (int number = 1; const auto& [run, found] : changes) {
    plot.marks.push_back({.x = static_cast<double>(run) - 0.5,
                          .label = std::to_string(number++),
                          .tip = changes_text(found),
                          .colour = kSetupColour,
                          .dashed = true});
  }
  std::string notes;
  for (const gate::CaseHistory::Step& step : history.steps) {
    const bool is_slower = step.slowdown_percent > 0;
    const std::string text = fmt::format("Step on {}: time {:+.1f}%", time_of(runs, step.run), step.slowdown_percent);
    plot.marks.push_back(
        {.x = static_cast<double>(step.run) - 0.5, .tip = text, .colour = is_slower ? kSlowerColour : kFasterColour});
    notes += html::element("p", "note",
                           html::text("b", html::colour(plot.marks.back().colour), text + ".") + ' ' +
                               io::xml_escaped(changes_text(step.changes)));
  }
  if (history.drift_percent != 0) notes += html::note(fmt::format("Drift: time {:+.1f}%.", history.drift_percent));
  const double change = results::headline_of(latest) / results::headline_of(*history.points.front().result) - 1;
  notes += html::note(fmt::format("{} {:+.1f}% from first to last{}.", latest.headline.unit, 100 * change,
                                  results::is_better_lower(latest.headline) ? "; lower is better" : ""));
  return html::panel(results::marked(results::case_title(latest), latest), draw(std::move(plot)) + notes);
}

std::string changes_list(const SetupChanges& changes, const gate::CardRuns& runs) {
  std::string items;
  for (const auto& [run, found] : changes)
    items += html::text("li", "", fmt::format("{}, {}", time_of(runs, run), changes_text(found)));
  return items.empty() ? "" : html::note("Dashed lines are changes of set-up:") + html::element("ol", "note", items);
}

}  // namespace

std::string trend_section(const ReportData& data) {
  if (data.runs.empty()) return "";
  const Run::Kind main_kind = std::ranges::min_element(data.runs, {}, &Run::kind)->kind;
  std::vector<const results::ResultFile*> files;
  for (const Run& run : data.runs) {
    // A burn-in and a diagnosis are no further nights of the benchmarks beside them.
    if (run.kind == main_kind && (files.empty() || files.back() != run.file)) files.push_back(run.file);
  }
  std::string section;
  std::size_t shown = 0;
  for (const gate::CardHistory& card : gate::history_of(std::move(files))) {
    if (card.runs.size() < kFewestRunsForTrend) continue;
    const SetupChanges changes = changes_of(card);
    std::vector<std::string> panels;
    std::size_t steps = 0, drifts = 0;
    for (const gate::CaseHistory& history : card.cases) {
      if (history.points.size() >= 2) panels.push_back(trend_of(history, card.runs, changes));
      steps += history.steps.size();
      drifts += history.drift_percent != 0 ? 1 : 0;
    }
    if (panels.empty()) continue;
    const auto& [file, device] = card.runs.back();
    const std::string title =
        fmt::format("{} ({}), {} runs: {}, {}", results::team_name(results::devices_behind(*file, *device)), device->id,
                    card.runs.size(), io::counted(steps, "step"), io::counted(drifts, "drift"));
    const std::string body = changes_list(changes, card.runs) + limited_grid(panels);
    section += shown < kMostOpenPanels ? html::text("h3", "", title) + body : html::folded(title, body);
    shown += panels.size();
  }
  return section;
}

}  // namespace gpubench::report
