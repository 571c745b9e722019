// The sections that are tables: warnings, the set-up, and all results.
#include <fmt/format.h>
#include <map>

#include "io/text.hpp"
#include "io/units.hpp"
#include "report/html.hpp"
#include "report/sections.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

std::string size_text(std::int64_t bytes) { return bytes > 0 ? io::human_bytes(static_cast<double>(bytes)) : ""; }
std::string count_text(int number, std::string_view noun) { return number > 0 ? io::counted(number, noun) : ""; }

std::string setup_of(const Run& run) {
  const results::ResultFile& file = *run.file;
  std::vector<std::string> device = description_of(*run.device), libraries;
  device.insert(device.begin(), {run.device_name(), run.device->rank ? "under MPI" : run.device->id});
  for (const auto& [name, version] : file.build.libraries) libraries.push_back(fmt::format("{} {}", name, version));
  return html::panel(
      run.name,
      html::fields({{"Device", device},
                    {"Driver", {file.host.driver}},
                    {"Libraries", libraries},
                    {"Host", {file.host.cpu, count_text(file.host.cores, "core"), size_text(file.host.memory_bytes)}},
                    {"System", {file.host.kernel, file.host.virtualisation}},
                    {"gpubench", {file.build.version, file.build.commit, file.build.compiler}},
                    {"Suite", {file.suite, file.filter.empty() ? "" : "filter " + file.filter}},
                    {"Started", {file.started, file.complete ? "" : "did not finish"}}}));
}

}  // namespace

std::vector<std::string> description_of(const DeviceInfo& device) {
  return {
      device.mig ? "MIG slice" : "",  results::kind_text(device),
      size_text(device.memory_bytes), device.bus_width_bits > 0 ? fmt::format("{}-bit bus", device.bus_width_bits) : "",
      results::units_text(device),    count_text(device.threads, "thread"),
      device.architecture()};
}

std::string warnings_section(const ReportData& data) {
  results::Table table{.columns = {{"Run"}, {"Case"}, {"Warning"}}};
  for (const Status status : {Status::failed, Status::ok, Status::skipped}) {
    for (const Run& run : data.runs) {
      std::map<std::string, std::vector<std::string>> cases;  // By remark, so that each is said once.
      for (const Result* result : run.results) {
        if (result->status != status) continue;
        std::vector<std::string> remarks = texts_of(result->warnings);
        if (status != Status::ok) remarks.push_back(fmt::format("{}: {}", results::name_of(status), result->reason));
        for (const std::string& remark : remarks) cases[remark].push_back(results::case_title(*result));
      }
      for (const auto& [remark, titles] : cases)
        table.rows.push_back({.cells = {run.name, io::joined(titles, "; "), remark}});
    }
  }
  const std::size_t total = table.rows.size();
  table.rows.resize(std::min(total, kMostPanels));
  return total == 0 ? "" : html::table(table) + note_on_cut(total);
}

std::string setup_section(const ReportData& data) {
  std::string differences, panels;
  for (const std::string& difference : data.comparison.differences) differences += html::text("p", "", difference);
  for (const Run& run : data.featured) panels += run.is_only_host() ? "" : setup_of(run);
  return differences + html::grid(panels);
}

std::string results_section(const ReportData& data) {
  results::Table table{.columns = {{"Run"},
                                   {"Case"},
                                   {"Rate", results::Align::right},
                                   {"Iteration", results::Align::right},
                                   {"Parameters", results::Align::right},
                                   {"Remarks"},
                                   {"Id"}}};
  constexpr std::size_t kMostRuns = 100;  // A year of nights would be megabytes.
  for (const Run& run : data.runs.size() <= kMostRuns ? data.runs : data.featured) {
    for (const Result* result : run.results) {
      const bool ok = result->status == Status::ok;
      table.rows.push_back({.cells = {run.with_makers(run.name, *result), results::case_title(*result),
                                      ok ? quoted_rate(*result) : std::string(results::name_of(result->status)),
                                      ok && result->time ? io::human_seconds(result->time->median_s) : "",
                                      result->work.parameters ? io::human_count(*result->work.parameters) : "",
                                      ok ? io::joined(texts_of(result->warnings), "; ") : result->reason, result->id}});
    }
  }
  return table.rows.empty()
             ? ""
             : html::folded("A table of " + io::counted(table.rows.size(), "result"), html::table(table));
}

}  // namespace gpubench::report
