#include "gate/gate_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/json.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::gate {
namespace {

std::optional<double> value_of(const Judgement& one) {
  return one.result != nullptr && one.result->status == Status::ok ? std::optional(results::headline_of(*one.result))
                                                                   : std::nullopt;
}

std::string verdict_words(const Judgement& one) {
  std::string words(name_of(one.verdict));
  std::ranges::replace(words, '_', ' ');
  return words;
}

// Unique within a file.
std::string full_name(const Judgement& one, const results::ResultFile& file) {
  const std::string name = file.devices.size() > 1 ? fmt::format("{} on {}", one.id, one.device) : one.id;
  return one.unverified ? name + " (not verified)" : name;
}

std::string as_text(const GateReport& report, const results::ResultFile& file, std::string_view format) {
  results::Table table{{{"Verdict"},
                        {"Case"},
                        {"Device"},
                        {"Baseline", results::Align::right},
                        {"Now", results::Align::right},
                        {"Time", results::Align::right},
                        {"Noise", results::Align::right},
                        {"Limit", results::Align::right}}};
  for (const Judgement& one : report.cases) {
    std::string verdict = verdict_words(one);
    if (one.fails)
      std::ranges::transform(verdict, verdict.begin(), [](unsigned char letter) { return std::toupper(letter); });
    const auto figure = [&](std::optional<double> value) {
      return value ? results::metric_text(one.metric, *value) : "";
    };
    const bool unit_follows = one.baseline && value_of(one) && format != "markdown";  // Said once, to fit a screen.
    const std::string baseline = unit_follows ? results::rate_text(*one.baseline) : figure(one.baseline);
    results::Table::Row& row = table.rows.emplace_back(results::Table::Row{
        {verdict, one.title, file.devices.size() > 1 ? one.device : "", baseline, figure(value_of(one))}, one.notes});
    if (one.runs > 1) row.notes.push_back(fmt::format("measured {} times", one.runs));
    if (!one.slowdown_percent) continue;
    row.cells.insert(row.cells.end(),
                     {fmt::format("{:+.1f}%", std::round(*one.slowdown_percent * 10) / 10 + 0.0),
                      fmt::format("±{:.1f}%", *one.noise_percent), fmt::format("{:g}%", one.threshold_percent)});
  }
  results::drop_empty_columns(table);
  const std::vector<std::string> footnotes = results::take_repeated_notes(std::array{&table});
  const auto line = [&](std::string_view words) { return results::render_line(words, format, results::kScreenWidth); };
  std::string text = line(report.summary);
  for (const std::string& change : report.changes) text += line("Changed since the baseline: " + change);
  if (!table.rows.empty()) text += results::render(table, format);
  for (const std::string& footnote : footnotes) text += line(footnote);
  const auto can_be_meant = [](const Judgement& one) {
    return one.verdict == Verdict::slower || one.verdict == Verdict::lost_card || one.verdict == Verdict::missing;
  };
  if (std::ranges::any_of(report.cases, can_be_meant))
    text += line("If this is as it should be: gpubench accept FOLDER RESULT");
  return text;
}

std::string as_csv(const GateReport& report) {
  const auto number = [](std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; };
  results::Table table{{{"id"},
                        {"device"},
                        {"verdict"},
                        {"fails"},
                        {"metric"},
                        {"baseline"},
                        {"value"},
                        {"slowdown_percent"},
                        {"noise_percent"},
                        {"threshold_percent"},
                        {"notes"}}};
  for (const Judgement& one : report.cases) {
    table.rows.push_back({{one.id, one.device, std::string(name_of(one.verdict)), one.fails ? "true" : "false",
                           one.metric, number(one.baseline), number(value_of(one)), number(one.slowdown_percent),
                           number(one.noise_percent), number(one.threshold_percent), io::joined(one.notes, "; ")}});
  }
  return to_csv(table);
}

std::string as_json(const GateReport& report) {
  io::Json cases = io::Json::array();
  for (const Judgement& one : report.cases) {
    io::Json& entry = cases.emplace_back(
        io::Json{{"id", one.id}, {"device", one.device}, {"verdict", name_of(one.verdict)}, {"fails", one.fails}});
    const auto add = [&](const char* key, std::optional<double> value) {
      if (value) entry[key] = io::json_number(*value);
    };
    if (!one.metric.key.empty()) entry["metric"] = one.metric.key;
    add("baseline", one.baseline);
    add("value", value_of(one));
    add("slowdown_percent", one.slowdown_percent);
    add("noise_percent", one.noise_percent);
    add("threshold_percent", one.threshold_percent);
    entry["runs"] = one.runs;
    entry["baselines"] = one.baselines;
    entry["notes"] = one.notes;
  }
  return io::json_text({{"passed", report.passed},
                        {"outcome", report.undecided ? "undecided"
                                    : report.passed  ? "passed"
                                                     : "failed"},
                        {"summary", report.summary},
                        {"changes", report.changes},
                        {"cases", std::move(cases)}});
}

// The element inside a <testcase>, or "" for one that passed.
std::string_view junit_element(const Judgement& one) {
  const bool did_not_run =
      one.verdict == Verdict::lost_card || one.verdict == Verdict::missing || one.verdict == Verdict::newly_skipped;
  if (one.fails) return did_not_run ? "error" : "failure";
  return one.verdict == Verdict::ok || one.verdict == Verdict::faster ? "" : "skipped";
}

std::string junit_reason(const Judgement& one, const GateReport& report) {
  std::vector<std::string> parts = {verdict_words(one)};
  if (one.slowdown_percent) {
    parts[0] +=
        fmt::format(": {} against {}, time {:+.1f}% (limit {:g}%, noise {:.1f}%)",
                    results::metric_text(one.metric, *value_of(one)), results::metric_text(one.metric, *one.baseline),
                    *one.slowdown_percent, one.threshold_percent, *one.noise_percent);
  }
  if (one.fails) parts.insert(parts.end(), report.changes.begin(), report.changes.end());
  parts.insert(parts.end(), one.notes.begin(), one.notes.end());
  return io::joined(parts, "; ");
}

std::string as_junit(const GateReport& report, const results::ResultFile& file) {
  std::string cases;
  std::vector<std::string_view> elements;
  const auto add = [&](std::string_view workload, std::string_view name, std::string_view element,
                       std::string_view reason) {
    cases += fmt::format(R"(    <testcase classname="gpubench.{}" name="{}" time="0")", io::xml_escaped(workload),
                         io::xml_escaped(name));
    cases += element.empty()
                 ? "/>\n"
                 : fmt::format("><{0} message=\"{1}\">{1}</{0}></testcase>\n", element, io::xml_escaped(reason));
    elements.push_back(element);
  };
  for (const Judgement& one : report.cases)
    add(one.workload, full_name(one, file), junit_element(one), junit_reason(one, report));
  if (!report.passed && std::ranges::none_of(report.cases, &Judgement::fails))
    add("check", "some case is judged", "error", report.summary);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"gpubench\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"0\">\n{}  "
      "</testsuite>\n</testsuites>\n",
      elements.size(), std::ranges::count(elements, "failure"), std::ranges::count(elements, "error"),
      std::ranges::count(elements, "skipped"), cases);
}

// For `tool: customBiggerIsBetter`. A file has one direction, so a latency becomes a rate.
std::string as_action_benchmark(const GateReport& report, const results::ResultFile& file) {
  io::Json entries = io::Json::array();
  for (const Judgement& one : report.cases) {
    if (!value_of(one)) continue;
    const bool is_latency = results::is_better_lower(one.metric);
    const std::string unit = one.metric.unit;
    const double per_second = unit == "ns" ? 1e9 : unit == "us" ? 1e6 : unit == "ms" ? 1e3 : 1;
    const auto rate = [&](double value) { return is_latency ? per_second / value : value; };
    const auto [low, high] = results::headline_range(*one.result);
    const results::Devices team = results::team_of(file, *one.result);
    entries.push_back({{"name", full_name(one, file)},
                       {"unit", !is_latency      ? unit
                                : per_second > 1 ? "1/s"
                                                 : "1/" + unit},
                       {"value", rate(*value_of(one))},
                       {"range", fmt::format("± {}", results::rate_text(std::abs(rate(high) - rate(low)) / 2))},
                       {"extra", team.size() == 1 ? results::device_title(*team.front()) : results::team_name(team)}});
  }
  return io::json_text(entries);
}

}  // namespace

std::string format_gate(const GateReport& report, const results::ResultFile& file, std::string_view format) {
  if (format == "json") return as_json(report);
  if (format == "csv") return as_csv(report);
  if (format == "junit") return as_junit(report, file);
  if (format == "github-action-benchmark") return as_action_benchmark(report, file);
  return as_text(report, file, format);
}

}  // namespace gpubench::gate
