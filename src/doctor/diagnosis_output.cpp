#include "doctor/diagnosis_output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"

namespace gpubench::doctor {
namespace {

std::string place(const std::string& device) { return device.empty() || device == "cpu" ? "host" : device; }

results::Table passed_table(const std::vector<results::Check>& checks) {
  results::Table table{{{"Where"}, {"Check"}, {"Seen"}}};
  for (const results::Check& check : checks) table.rows.push_back({{place(check.device), check.id, check.detail}});
  return table;
}

// Checks that one cause prevented share a row.
results::Table not_checked_table(const std::vector<results::Check>& checks) {
  results::Table table{{{"Where"}, {"Checks, and why not"}}};
  for (auto check = checks.begin(); check != checks.end(); ++check) {
    const auto is_alike = [&](const results::Check& other) {
      return other.device == check->device && other.detail == check->detail;
    };
    if (std::any_of(checks.begin(), check, is_alike)) continue;
    std::vector<std::string> ids;
    for (const results::Check& other : checks) {
      if (is_alike(other)) ids.push_back(other.id);
    }
    table.rows.push_back({{place(check->device), fmt::format("{}: {}", io::joined(ids), check->detail)}});
  }
  return table;
}

std::string speed_text(std::optional<double> relative) {
  if (!relative) return "";
  return *relative < 1 ? results::rate_text(1 / *relative) + "x slower" : results::rate_text(*relative) + "x faster";
}

results::Table differences_table(const std::vector<results::Difference>& differences) {
  results::Table table{{{"Where"}, {"What"}, {"This machine is"}, {"Here"}, {"There"}}};
  for (const results::Difference& it : differences) {
    table.rows.push_back(
        {{place(it.device), it.what, speed_text(it.relative_speed), fmt::format("{:.40}", it.here), it.there}});
  }
  return table;
}

results::Table findings_table(const std::vector<results::Finding>& findings) {
  results::Table table{{{"Severity"}, {"Where"}, {"Finding"}}};
  for (const results::Finding& it : findings) {
    table.rows.push_back(
        {{std::string(name_of(it.severity)), place(it.device), fmt::format("{} [{}]", it.summary, it.id)},
         {"Seen: " + it.evidence, "Cost: " + it.cost, "To do: " + it.remedy}});
  }
  return table;
}

std::string summary(const results::ResultFile& file) {
  const results::Diagnosis& diagnosis = file.diagnosis;
  std::vector<std::string> counts;
  for (const results::Severity severity :
       {results::Severity::fault, results::Severity::warning, results::Severity::note}) {
    const auto count = std::ranges::count(diagnosis.findings, severity, &results::Finding::severity);
    if (count > 0) counts.push_back(io::counted(count, name_of(severity)));
  }
  return fmt::format("{}{}; {} passed, and {} could not be made.", file.complete ? "" : "Interrupted. ",
                     counts.empty() ? "No problem was found" : io::joined(counts),
                     io::counted(diagnosis.passed.size(), "check"), diagnosis.not_checked.size());
}

}  // namespace

std::string format_diagnosis(const results::ResultFile& file, std::string_view format, bool compared, bool verbose) {
  constexpr std::size_t kWidth = 80;
  const results::Diagnosis& diagnosis = file.diagnosis;
  const auto line = [&](std::string_view words) { return results::render_line(words, format, kWidth); };
  std::string text = line(summary(file));
  const auto section = [&](std::string_view title, results::Table table) {
    table.width = kWidth;
    if (!table.rows.empty()) text += "\n" + (title.empty() ? "" : line(title)) + render(table, format);
  };
  section("", findings_table(diagnosis.findings));
  section("Differences from the saved machine, the largest first", differences_table(diagnosis.differences));
  if (compared && diagnosis.differences.empty()) text += "\n" + line("Nothing that both machines know differs.");
  if (verbose) {
    section("Not checked", not_checked_table(diagnosis.not_checked));
    section("Passed", passed_table(diagnosis.passed));
  }
  text += "\n";
  for (const DeviceInfo& device : file.devices) text += line(results::device_title(device));
  if (std::ranges::none_of(file.devices, &DeviceInfo::is_gpu)) text += line("No card was examined.");
  return verbose ? text : text + line("--verbose lists what passed, and why a check could not be made.");
}

}  // namespace gpubench::doctor
