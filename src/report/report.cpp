#include "report/report.hpp"

#include <fmt/format.h>

#include "io/text.hpp"
#include "report/html.hpp"
#include "report/sections.hpp"
#include "results/build_info.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

constexpr std::size_t kMostRunsSideBySide = 4;

struct Section {
  std::string_view id, title;
  std::string (*body)(const ReportData&);
};

// In the order of the page.
constexpr Section kSections[] = {
    {"headline", "Headline figures", headline_section},
    {"diagnosis", "Diagnosis", diagnosis_section},
    {"cases", "Every case", bars_section},
    {"teams", "Several devices", teams_section},
    {"trend", "Trend", trend_section},
    {"sweeps", "Sweeps", sweeps_section},
    {"roofline", "Roofline", roofline_section},
    {"warnings", "Warnings", warnings_section},
    {"samples", "Sample distributions", samples_section},
    {"sensors", "Clock, power and temperature", sensors_section},
    {"profile", "Where the time goes", profile_section},
    {"setup", "Set-up", setup_section},
    {"results", "All results", results_section},
};

// Result files name no host, so a machine is known by its parts.
bool is_same_machine(const Run& a, const Run& b) {
  const auto parts = [](const Run& run) {
    return std::tuple(run.device->id, run.device_name(), run.device->threads, run.file->host.cpu, run.file->host.cores);
  };
  return parts(a) == parts(b);
}

ReportData gather(std::span<const cards::Candidate> candidates) {
  ReportData data{.files = candidates, .comparison = cards::compare(candidates, cards::builtin_cards())};
  for (const cards::Comparison::Column& column : data.comparison.columns) {
    Run run{.column = data.runs.size(), .name = column.name, .file = &*column.candidate->file, .device = column.device};
    for (const Result& result : run.file->results) {
      if (results::is_listed_under(result, *run.device)) run.results.push_back(&result);
    }
    auto machine = std::ranges::find_if(data.machines, [&](const auto& runs) { return is_same_machine(runs[0], run); });
    if (machine == data.machines.end()) machine = data.machines.emplace(machine);
    const auto started = [](const Run& other) -> const std::string& { return other.file->started; };
    machine->insert(std::ranges::upper_bound(*machine, run.file->started, {}, started), run);
    data.runs.push_back(std::move(run));
  }
  for (const std::vector<Run>& runs : data.machines) {
    data.featured.insert(data.featured.end(), runs.size() > kMostRunsSideBySide ? runs.end() - 1 : runs.begin(),
                         runs.end());
  }
  std::ranges::sort(data.featured, {}, &Run::column);
  return data;
}

std::string usual_title(const ReportData& data) {
  std::vector<std::string> names;
  for (const Run& run : data.runs) {
    if (const std::string name = run.device_name(); !name.empty() && !cards::lists(names, name)) names.push_back(name);
  }
  return names.empty() || names.size() > 3 ? io::counted(data.machines.size(), "device") : io::joined(names, " vs ");
}

std::string summary_of(const ReportData& data) {
  std::map<Status, std::size_t> counts;
  std::string latest;
  for (const Run& run : data.runs) {
    for (const Result* result : run.results) ++counts[result->status];
    latest = std::max(latest, run.file->started.substr(0, 10));
  }
  std::vector<std::string> parts{"gpubench report", latest, io::counted(counts[Status::ok], "result")};
  if (counts[Status::skipped] > 0) parts.push_back(fmt::format("{} skipped", counts[Status::skipped]));
  if (data.featured.size() < data.runs.size())
    parts.emplace_back("charts show a machine's latest run, and the trend all");
  std::erase(parts, "");
  std::string summary = html::note(io::joined(parts, " \u00b7 "));
  if (counts[Status::failed] > 0) {
    summary += html::text("p", "bad", io::counted(counts[Status::failed], "case") + " failed: see the warnings.");
  }
  if (std::ranges::any_of(data.runs, [](const Run& run) { return !run.file->complete; })) {
    summary += html::text("p", "bad", "A run did not finish.");
  }
  return summary;
}

}  // namespace

std::vector<const Result*> Run::measured() const {
  std::vector<const Result*> ok = results;
  std::erase_if(ok, [](const Result* result) { return result->status != Status::ok; });
  return ok;
}

std::string Run::device_name() const { return results::team_name(results::devices_behind(*file, *device)); }

std::string Run::with_makers(const std::string& text, const Result& result) const {
  const std::string whose = results::whose_figure(*file, result);
  return whose.empty() ? text : fmt::format("{}, {}", text, whose);
}

std::string ReportData::titled(const std::string& title, const Run& run) const {
  return featured.size() > 1 ? fmt::format("{}: {}", title, run.name) : title;
}

std::string title_of(const cards::Comparison::Row& row) {
  return row.title + (row.unverified ? " (not verified)" : "");
}

std::string quoted_rate(const Result& result) {
  return results::metric_text(result.headline, results::headline_of(result));
}

std::string note_on_cut(std::size_t total) {
  return total > kMostPanels ? html::note(fmt::format("These are the first {} of {}.", kMostPanels, total)) : "";
}

std::string limited_grid(const std::vector<std::string>& panels_html) {
  const std::size_t shown = std::min(panels_html.size(), kMostPanels);
  const std::string grid = html::grid(io::joined({panels_html.begin(), panels_html.begin() + shown}, ""));
  return grid + note_on_cut(panels_html.size());
}

std::string html_report(std::span<const cards::Candidate> runs, const std::string& title) {
  const ReportData data = gather(runs);
  std::string links, sections;
  for (const Section& section : kSections) {
    const std::string body = section.body(data);
    if (body.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", section.id, section.title);
    sections += fmt::format("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", section.id, section.title, body);
  }
  const std::string heading = title.empty() ? usual_title(data) : title;
  const std::string header = html::text("h1", "", heading) + summary_of(data) + html::element("nav", "", links);
  const std::string footer = html::note(fmt::format("Page written by gpubench {}.", results::build_info().version));
  return html::page(heading, html::element("header", "", header) + html::element("main", "", sections) +
                                 html::element("footer", "", footer));
}

}  // namespace gpubench::report
