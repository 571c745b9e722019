#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/json.hpp"
#include "io/units.hpp"
#include "results/rates.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"

namespace gpubench::results {
namespace {

double total_seconds(const std::vector<ProfileEntry>& entries) {
  double seconds = 0;
  for (const ProfileEntry& entry : entries) seconds += entry.seconds;
  return seconds;
}

std::vector<ProfileEntry> by_kind(const std::vector<ProfileEntry>& entries) {
  std::vector<ProfileEntry> kinds;
  for (const ProfileEntry& entry : entries) {
    auto kind = std::ranges::find(kinds, entry.kind, &ProfileEntry::kind);
    if (kind == kinds.end()) kind = kinds.insert(kind, {.kind = entry.kind, .op = entry.kind, .roofline_s = 0});
    kind->calls += entry.calls;
    kind->seconds += entry.seconds;
    kind->flops += entry.flops;
    kind->bytes += entry.bytes;
    kind->roofline_s =
        kind->roofline_s && entry.roofline_s ? std::optional(*kind->roofline_s + *entry.roofline_s) : std::nullopt;
  }
  return kinds;
}

Table profile_table(std::vector<ProfileEntry> entries, const std::string& title) {
  std::ranges::sort(entries, std::greater{}, &ProfileEntry::seconds);
  const double total = total_seconds(entries);
  Table table{{{title},
               {"Calls", Align::right},
               {"Time", Align::right},
               {"Share", Align::right},
               {"TFLOP/s", Align::right},
               {"GB/s", Align::right},
               {"Of roofline", Align::right},
               {"Plan"}}};
  for (const ProfileEntry& entry : entries) {
    const auto per_second = [&](double amount) {
      return amount > 0 && entry.seconds > 0 ? rate_text(amount / entry.seconds) : "";
    };
    const auto percent = [](double part, double whole) {
      return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "";
    };
    table.rows.push_back({{entry.op, std::to_string(entry.calls), io::human_seconds(entry.seconds),
                           percent(entry.seconds, total), per_second(entry.flops / 1e12), per_second(entry.bytes / 1e9),
                           entry.roofline_s ? percent(*entry.roofline_s, entry.seconds) : "", entry.plan}});
  }
  drop_empty_columns(table);
  return table;
}

}  // namespace

std::string format_profile(const Result& result, std::string_view format) {
  if (result.profile.empty()) return "";
  std::string text = "\n";
  text += render_line(fmt::format("Profile of {} on {}: {} when run op by op", case_title(result), result.device,
                                  io::human_seconds(total_seconds(result.profile))),
                      format);
  if (result.profile.size() > 1) text += render(profile_table(by_kind(result.profile), "Kind"), format) + '\n';
  return text + render(profile_table(result.profile, "Op"), format);
}

std::string chrome_trace(const ResultFile& file) {
  io::Json events = io::Json::array();
  int track = 0;
  for (const Result& result : file.results) {
    if (result.profile.empty()) continue;
    const io::Json name = {{"name", fmt::format("{} on {}", result.id, result.device)}};
    events.push_back({{"name", "thread_name"}, {"ph", "M"}, {"pid", 1}, {"tid", ++track}, {"args", name}});
    double start_us = 0;
    for (const ProfileEntry& entry : result.profile) {
      io::Json details = {{"calls", entry.calls},
                          {"flops", io::json_number(entry.flops)},
                          {"bytes", io::json_number(entry.bytes)},
                          {"plan", entry.plan}};
      if (entry.roofline_s) details["roofline_us"] = *entry.roofline_s * 1e6;
      events.push_back({{"name", entry.op},
                        {"cat", entry.kind},
                        {"ph", "X"},
                        {"pid", 1},
                        {"tid", track},
                        {"ts", start_us},
                        {"dur", entry.seconds * 1e6},
                        {"args", details}});
      start_us += entry.seconds * 1e6;
    }
  }
  return io::json_text({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace gpubench::results
