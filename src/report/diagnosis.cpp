// What `doctor` found, for the result files that it wrote.
#include <fmt/format.h>

#include "io/text.hpp"
#include "report/html.hpp"
#include "report/sections.hpp"

namespace gpubench::report {
namespace {

std::string finding_panel(const results::Finding& finding) {
  const std::string where =
      fmt::format("{}, {}", name_of(finding.severity), finding.device.empty() ? "host" : finding.device);
  std::string body = html::text("p", finding.severity == results::Severity::fault ? "bad" : "note", where);
  for (const auto& [title, text] :
       {std::pair{"Seen", &finding.evidence}, {"Cost", &finding.cost}, {"Remedy", &finding.remedy}}) {
    if (!text->empty()) body += html::element("p", "", html::text("b", "", title) + ": " + io::xml_escaped(*text));
  }
  return html::panel(finding.summary, body);
}

std::string folded_checks(std::string_view outcome, const std::vector<results::Check>& checks) {
  results::Table table{.columns = {{"Check"}, {"Device"}, {"Detail"}}};
  for (const results::Check& check : checks) table.rows.push_back({.cells = {check.id, check.device, check.detail}});
  return checks.empty()
             ? ""
             : html::folded(fmt::format("{} {}", io::counted(checks.size(), "check"), outcome), html::table(table));
}

std::string folded_facts(const results::Diagnosis& diagnosis) {
  std::vector<html::Field> rows;
  for (const auto& [subject, facts] : diagnosis.facts) {
    rows.push_back({subject});
    for (const auto& [name, value] : facts.entries())
      rows.back().parts.push_back(fmt::format("{}={}", name, to_text(value)));
  }
  return html::folded("What the driver and the host reported", html::fields(rows));
}

std::string diagnosis_of(const results::Diagnosis& diagnosis) {
  std::string panels;
  for (const results::Finding& finding : diagnosis.findings) panels += finding_panel(finding);
  results::Table differences{.columns = {{"Differs"}, {"Device"}, {"Here"}, {"There"}}};
  for (const results::Difference& difference : diagnosis.differences) {
    differences.rows.push_back({.cells = {difference.what, difference.device, difference.here, difference.there}});
  }
  return (panels.empty() ? html::text("p", "", "Nothing was found.") : html::grid(panels)) +
         (differences.rows.empty() ? "" : html::table(differences)) + folded_checks("passed", diagnosis.passed) +
         folded_checks("could not be made", diagnosis.not_checked) + folded_facts(diagnosis);
}

}  // namespace

std::string diagnosis_section(const ReportData& data) {
  std::string section;
  for (const cards::Candidate& candidate : data.files) {
    const results::ResultFile& file = *candidate.file;
    if (file.diagnosis.facts.empty()) continue;
    if (data.files.size() > 1) section += html::text("h3", "", candidate.name());
    section += diagnosis_of(file.diagnosis);
  }
  return section;
}

}  // namespace gpubench::report
