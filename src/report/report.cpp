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
    {"evidence", "Evidence", evidence_section},
    {"diagnosis", "Diagnosis", diagnosis_section},
    {"headline", "Headline figures", headline_section},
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
    return std::tuple(run.kind, run.device->id, run.device_name(), run.device->threads, run.file->host.cpu,
                      run.file->host.cores);
  };
  return parts(a) == parts(b);
}

Run::Kind kind_of(const results::ResultFile& file) {
  if (file.verdict) return Run::Kind::benchmark;
  if (!file.diagnosis.facts.empty()) return Run::Kind::doctor;
  const bool has_only_burns = !file.results.empty() && std::ranges::all_of(file.results, is_burn);
  return has_only_burns ? Run::Kind::burn : Run::Kind::benchmark;
}

bool are_of_one_host(std::span<const cards::Candidate> files) {
  const auto parts = [](const cards::Candidate& one) {
    return std::tie(one.file->host.cpu, one.file->host.cores, one.file->host.memory_bytes);
  };
  return std::ranges::all_of(files, [&](const cards::Candidate& one) {
    return !one.file->host.cpu.empty() && parts(one) == parts(files.front());
  });
}

ReportData gather(std::span<const cards::Candidate> candidates) {
  ReportData data{.files = candidates, .comparison = cards::compare(candidates, cards::builtin_cards())};
  const bool one_host = are_of_one_host(candidates);
  for (const cards::Comparison::Column& column : data.comparison.columns) {
    Run run{.column = data.runs.size(), .name = column.name, .file = &*column.candidate->file, .device = column.device};
    run.kind = kind_of(*run.file);
    run.group = 2 * static_cast<std::size_t>(run.kind) + (one_host && !run.device->is_gpu() ? 1 : 0);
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
  std::map<std::string, std::string> name_by_id;
  bool are_rivals = !are_of_one_host(data.files);
  for (const Run& run : data.runs) {
    const std::string name = run.device_name();
    if (name.empty() || run.is_only_host()) continue;
    if (!cards::lists(names, name)) names.push_back(name);
    // One card took another's slot.
    if (name_by_id.try_emplace(run.device->id, name).first->second != name) are_rivals = true;
  }
  if (names.empty() || names.size() > 3)
    return io::counted(names.empty() ? data.machines.size() : names.size(), "device");
  return io::joined(names, are_rivals ? " vs " : " and ");
}

std::string banner_html(const Banner& banner, std::string_view heading_tag) {
  std::string reasons;
  for (const std::string& reason : banner.reasons) reasons += html::text("li", "", reason);
  return html::element(
      "div", fmt::format("panel banner {}", class_of(banner.tone)),
      html::text(heading_tag, "", banner.title) + (reasons.empty() ? "" : html::element("ul", "", reasons)));
}

std::string summary_of(const ReportData& data) {
  std::map<Status, std::size_t> counts;
  std::string latest;
  for (const Run& run : data.runs) {
    for (const Result* result : run.results) {
      if (!is_burn(*result)) ++counts[result->status];
    }
    latest = std::max(latest, run.file->started.substr(0, 10));
  }
  std::vector<std::string> parts{"gpubench report", latest};
  if (counts[Status::ok] > 0) parts.push_back(io::counted(counts[Status::ok], "result"));
  if (counts[Status::skipped] > 0) parts.push_back(fmt::format("{} skipped", counts[Status::skipped]));
  if (data.featured.size() < data.runs.size())
    parts.emplace_back("charts show a machine's latest run, and the trend all");
  std::erase(parts, "");
  std::string summary = html::note(io::joined(parts, " \u00b7 "));
  if (!data.comparison.api_caution.empty()) summary += html::text("p", "", data.comparison.api_caution);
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
  std::erase_if(ok, [](const Result* result) { return result->status != Status::ok || is_burn(*result); });
  return ok;
}

bool Run::is_only_host() const {
  return !device->is_gpu() && !file->diagnosis.facts.empty() && !file->verdicts.contains(device->id) &&
         std::ranges::any_of(file->devices, &DeviceInfo::is_gpu);
}

std::string Run::device_name() const { return results::team_name(results::devices_behind(*file, *device)); }

std::string Run::with_makers(const std::string& text, const Result& result) const {
  const std::string whose = results::whose_figure(*file, result);
  return whose.empty() ? text : fmt::format("{}, {}", text, whose);
}

std::vector<Run> ReportData::leading() const {
  const bool has_benchmarks = std::ranges::count(featured, Run::Kind::benchmark, &Run::kind) > 0;
  std::vector<Run> kept = featured;
  std::erase_if(
      kept, [&](const Run& run) { return run.is_only_host() || (has_benchmarks && run.kind != Run::Kind::benchmark); });
  return kept;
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
  const std::vector<Banner> banners = banners_of(data);
  const bool banner_is_heading = title.empty() && banners.size() == 1 && runs.size() == 1;
  const std::string heading = banner_is_heading ? banners.front().title : title.empty() ? usual_title(data) : title;
  std::string header = banner_is_heading ? "" : html::text("h1", "", heading);
  for (const Banner& banner : banners) header += banner_html(banner, banner_is_heading ? "h1" : "h2");
  header += summary_of(data) + html::element("nav", "", links);
  const std::string footer = html::note(fmt::format("Page written by gpubench {}.", results::build_info().version));
  return html::page(heading, html::element("header", "", header) + html::element("main", "", sections) +
                                 html::element("footer", "", footer));
}

}  // namespace gpubench::report
