// The sections that quote each case: headline figures, bars, samples and the profile.
#include <fmt/format.h>

#include <cmath>

#include "cards/normality.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "report/html.hpp"
#include "report/sections.hpp"
#include "results/engines.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

constexpr std::size_t kMostTiles = 6;
constexpr std::size_t kMostSamples = 200;
constexpr std::size_t kMostProfileBars = 10;

std::string kind_of(const Result& result) {
  if (result.workload == results::kExternalWorkload && !result.tool.empty())
    return results::marked(result.tool, result);
  const Value* variant = result.params.find(result.workload == "p2p" ? "kind" : "phase");
  const std::string name = results::is_llama_cpp(result.params) ? std::string(results::kLlamaCpp) : result.workload;
  const std::string kind = variant != nullptr ? name + " " + to_text(*variant) : name;
  return results::marked(results::is_team_rate(result) ? kind + ", together" : kind, result);
}

// There are too many pairs of devices for a bar or a panel each.
bool is_in_matrix(const Result* result) {
  return result != nullptr && result->workload == "p2p" && results::is_in_link_table(*result);
}

// A hardware rate is quoted at its best. A model is quoted at its largest, as a toy would always be fastest.
double claim_to_headline(const Result& result) {
  if (!result.tool.empty()) return 0;  // A tool's first result is the one to quote.
  if (results::is_better_lower(result.headline)) return -results::headline_of(result);
  if (result.headline == metric::tflops) return results::headline_of(result);
  // The largest buffer is the one least helped by a cache.
  if (result.headline.unit == metric::gbps.unit)
    return results::headline_of(result) * std::sqrt(result.work.bytes.value_or(1));
  return result.work.flops.value_or(0);
}

std::string share_of_peak(const Result& result) {
  const auto percent = result.metrics.find(metric::percent_of_peak);
  return percent == result.metrics.end() ? "" : fmt::format("{:.0f}% of peak", percent->second);
}

std::string tiles_of(const Run& run) {
  std::vector<const Result*> chosen;
  for (const Result* result : run.measured()) {
    const auto rival = std::ranges::find(chosen, kind_of(*result), [](const Result* other) { return kind_of(*other); });
    if (rival == chosen.end()) {
      if (chosen.size() < kMostTiles) chosen.push_back(result);
    } else if (claim_to_headline(*result) > claim_to_headline(**rival)) {
      *rival = result;
    }
  }
  std::string tiles;
  for (const Result* result : chosen) {
    const std::string figure =
        html::text("span", "big " + html::colour(run.column), results::rate_text(results::headline_of(*result)));
    const std::string peak = share_of_peak(*result);
    const std::string title = run.with_makers(results::case_title(*result), *result);
    tiles += html::panel(kind_of(*result), figure + " " + io::xml_escaped(result->headline.unit) +
                                               html::note(peak.empty() ? title : io::joined({title, peak})));
  }
  if (!tiles.empty()) return html::element("div", "tiles", tiles);
  return html::note(std::ranges::any_of(run.file->results, results::is_team_rate) ? "Nothing was measured on it alone."
                                                                                  : "Nothing was measured.");
}

// The runs of each group.
std::vector<std::vector<Run>> groups_of(const ReportData& data) {
  std::vector<std::vector<Run>> groups;
  for (const Run& run : data.featured) {
    groups.resize(std::max(groups.size(), run.group + 1));
    groups[run.group].push_back(run);
  }
  return groups;
}

std::string heading_of(const Run& run) {
  return html::text("h3", "", fmt::format("{} ({})", run.device_name(), run.name));
}

std::string bars_of(const std::vector<Run>& rivals, const cards::Comparison::Row& row) {
  double longest = 0;
  for (const Run& run : rivals) {
    if (const auto& figure = row.cells[run.column].figure) longest = std::max(longest, figure->value);
  }
  std::string bars;
  for (const Run& run : rivals) {
    const cards::Comparison::Cell& cell = row.cells[run.column];
    if (cell.result == nullptr) continue;
    if (!cell.figure) {
      bars += html::bar(run.name, results::name_of(cell.result->status), 0, run.column);
      continue;
    }
    const std::string peak = share_of_peak(*cell.result);
    const std::string name = run.with_makers(run.name, *cell.result);
    bars += html::bar(peak.empty() ? name : io::joined({name, peak}), quoted_rate(*cell.result),
                      cell.figure->value / longest, run.column);
  }
  return !bars.empty() && results::is_better_lower(row.headline) ? bars + html::note("Lower is better.") : bars;
}

// With no rival there is nothing to set a case beside but the others of its workload. A lone bar would say nothing.
std::string bars_by_workload(const Run& run, const std::vector<const Result*>& measured) {
  std::vector<std::pair<std::string, std::vector<const Result*>>> groups;
  for (const Result* result : std::span(measured).first(std::min(measured.size(), kMostPanels))) {
    const std::string title = fmt::format("{}, {}{}", kind_of(*result), result->headline.unit,
                                          results::is_better_lower(result->headline) ? " (lower is better)" : "");
    auto group = std::ranges::find(groups, title, &decltype(groups)::value_type::first);
    if (group == groups.end()) group = groups.insert(group, {title, {}});
    group->second.push_back(result);
  }
  std::string panels, lone;
  for (const auto& [title, results] : groups) {
    if (const Result& only = *results.front(); results.size() == 1) {
      const std::string name = results::marked(results::case_title(only), only);
      lone += html::element("div", "pair", html::text("span", "", name) + html::text("b", "", quoted_rate(only)));
      continue;
    }
    const double longest =
        results::headline_of(*std::ranges::max(results, {}, [](const Result* r) { return results::headline_of(*r); }));
    std::string bars;
    for (const Result* result : results) {
      bars += html::bar(results::case_title(*result), results::rate_text(results::headline_of(*result)),
                        results::headline_of(*result) / longest, run.column);
    }
    panels += html::panel(title, bars);
  }
  if (!lone.empty()) panels += html::panel(panels.empty() ? "Cases" : "Other cases", lone);
  return html::grid(panels) + note_on_cut(measured.size());
}

// A tick for each sample, on a line that runs from the quickest to the slowest.
std::string strip_of(const Run& run, const Timing& time) {
  const double quickest = std::ranges::min(time.samples_s), slowest = std::ranges::max(time.samples_s);
  const auto place = [&](double seconds) {
    return slowest > quickest ? 1 + 98 * std::clamp((seconds - quickest) / (slowest - quickest), 0.0, 1.0) : 50;
  };
  std::string ticks;
  const std::size_t stride = (time.samples_s.size() + kMostSamples - 1) / kMostSamples;
  for (std::size_t i = 0; i < time.samples_s.size(); i += stride) {
    ticks += fmt::format("M{:.0f} 3v14", 3 * place(time.samples_s[i]));
  }
  const std::string spread = fmt::format("{}, spanning {}%", io::counted(time.samples_s.size(), "sample"),
                                         results::rate_text(100 * (slowest - quickest) / time.median_s));
  return html::element("div", "pair", html::text("span", "", run.name) + html::text("b", "", spread)) +
         fmt::format(R"(<svg viewBox="0 0 300 40" class="{}" role="img" aria-label="Sample times">)"
                     R"(<path class="tick" d="{}"/><path class="fill" d="M{:.0f} 18l5 7h-10z"/>)"
                     R"(<text y="37">{}</text><text x="150" y="37" text-anchor="middle">median {}</text>)"
                     R"(<text x="300" y="37" text-anchor="end">{}</text></svg>)",
                     html::colour(run.column), ticks, 3 * place(time.median_s), io::human_seconds(quickest),
                     io::human_seconds(time.median_s), io::human_seconds(slowest));
}

std::string profile_of(const Run& run, const Result& result) {
  std::vector<ProfileEntry> entries = result.profile;
  std::ranges::stable_sort(entries, std::greater(), &ProfileEntry::seconds);
  double total = 0;
  for (const ProfileEntry& entry : entries) total += entry.seconds;
  std::string bars;
  results::Table table{.columns = {{"Op"},
                                   {"Plan"},
                                   {"Calls", results::Align::right},
                                   {"Time", results::Align::right},
                                   {"Roofline", results::Align::right}}};
  for (const ProfileEntry& entry : entries) {
    const std::string& name = entry.op.empty() ? entry.kind : entry.op;
    const double share = total > 0 ? entry.seconds / total : 0;
    if (table.rows.size() < kMostProfileBars)
      bars += html::bar(name, fmt::format("{:.1f}%", 100 * share), share, run.column);
    table.rows.push_back({.cells = {name, entry.plan, std::to_string(entry.calls), io::human_seconds(entry.seconds),
                                    entry.roofline_s ? io::human_seconds(*entry.roofline_s) : ""}});
  }
  return bars + html::folded("All " + io::counted(entries.size(), "op"), html::table(table));
}

}  // namespace

std::string headline_section(const ReportData& data) {
  std::string section;
  for (const Run& run : data.leading()) {
    const bool has_banner = run.kind != Run::Kind::benchmark || run.file->verdict;
    if (has_banner && run.measured().empty()) continue;
    if (data.featured.size() > 1) section += heading_of(run);
    section += tiles_of(run);
    for (const cards::Normality& normality : cards::judge_cards(*run.file, *run.device)) {
      if (normality.verdict == cards::Normality::Verdict::unknown) continue;
      section += html::text("p", normality.verdict == cards::Normality::Verdict::slow ? "bad" : "", normality.line);
    }
  }
  return section;
}

std::string bars_section(const ReportData& data) {
  std::vector<std::string> shared;
  std::map<std::size_t, std::vector<const Result*>> own;  // By column.
  for (const std::vector<Run>& rivals : groups_of(data)) {
    for (const cards::Comparison::Row& row : data.comparison.rows) {
      const auto ran_it = [&](const Run& run) { return row.cells[run.column].result != nullptr; };
      const auto first = std::ranges::find_if(rivals, ran_it);
      if (first == rivals.end()) continue;
      const Result* result = row.cells[first->column].result;
      if (is_in_matrix(result)) continue;
      if (std::ranges::count_if(rivals, ran_it) > 1) {
        shared.push_back(html::panel(title_of(row), bars_of(rivals, row)));
      } else if (result->status == Status::ok && !is_burn(*result)) {
        own[first->column].push_back(result);
      }
    }
  }
  std::string section = limited_grid(shared);
  for (auto& [column, measured] : own) {
    std::ranges::sort(measured);  // Into the order in which they ran.
    if (data.featured.size() > 1) section += heading_of(data.runs[column]);
    section += bars_by_workload(data.runs[column], measured);
  }
  return section;
}

std::string samples_section(const ReportData& data) {
  std::vector<std::string> panels;
  for (const std::vector<Run>& rivals : groups_of(data)) {
    for (const cards::Comparison::Row& row : data.comparison.rows) {
      std::string strips;
      for (const Run& run : rivals) {
        const Result* result = row.cells[run.column].result;
        const auto& figure = row.cells[run.column].figure;
        if (figure && !is_in_matrix(result) && !is_burn(*result) && result->time && !result->time->samples_s.empty())
          strips += strip_of(run, *result->time);
      }
      if (!strips.empty()) panels.push_back(html::panel(title_of(row), strips));
    }
  }
  if (panels.empty()) return "";
  const std::string body =
      html::note("Each tick is one sample's time per iteration; the arrow is the median.") + limited_grid(panels);
  return panels.size() > kMostTiles ? html::folded("Those of " + io::counted(panels.size(), "case"), body) : body;
}

std::string profile_section(const ReportData& data) {
  std::vector<std::string> panels;
  for (const Run& run : data.featured) {
    for (const Result* result : run.measured()) {
      if (!result->profile.empty())
        panels.push_back(html::panel(data.titled(results::case_title(*result), run), profile_of(run, *result)));
    }
  }
  return limited_grid(panels);
}

}  // namespace gpubench::report
