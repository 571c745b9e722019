// The sections of a report. Each returns its HTML, or nothing if the results hold nothing for it. A new one is a
// function here and a line in report.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cards/comparison.hpp"

namespace gpubench::report {

// Past this many cases or curves, a section says what it leaves out; the table at the end has every result.
inline constexpr std::size_t kMostPanels = 120;

// One device of one result file, or all its MPI ranks.
struct Run {
  std::size_t column = 0;  // In the comparison. It also picks the colour.
  std::string name;
  const results::ResultFile* file = nullptr;
  const DeviceInfo* device = nullptr;
  std::vector<const Result*> results;  // In the order they ran.

  enum class Kind : std::uint8_t { benchmark, burn, doctor };

  Kind kind = Kind::benchmark;
  // Only the runs of one group are drawn side by side. One machine's GPU, CPU, burn-in and diagnosis are apart.
  std::size_t group = 0;

  std::vector<const Result*> measured() const;  // Those whose status is ok, but for a burn-in.
  bool is_only_host() const;        // `doctor` and `inspect` list the processor beside the cards that they are about.
  std::string device_name() const;  // "Tesla P40", or "8 x Tesla P40".
  // The text, and then whose figure it is if several devices made it.
  std::string with_makers(const std::string& text, const Result& result) const;
};

struct ReportData {
  std::span<const cards::Candidate> files;
  cards::Comparison comparison;
  std::vector<Run> runs;
  std::vector<std::vector<Run>> machines;  // The runs of each device of each machine, oldest first.
  std::vector<Run> featured;               // All runs, but only the latest of a machine that has many.

  // Those that get tiles and a roofline: no mere host, and no probes or burn-in beside real benchmarks.
  std::vector<Run> leading() const;
  // "Sweep", or "Sweep: NAME" where there are several runs to tell apart.
  std::string titled(const std::string& title, const Run& run) const;
};

// What `inspect`, `burn` or `doctor` concluded.
struct Banner {
  enum class Tone : std::uint8_t { fault, doubt, good };

  Tone tone = Tone::doubt;
  std::string title;  // "RETURN: Tesla P40"
  std::vector<std::string> reasons;
};
std::string_view class_of(Banner::Tone tone);
// The worst first.
std::vector<Banner> banners_of(const ReportData& data);
bool is_burn(const Result& result);

std::string evidence_section(const ReportData& data);
std::string headline_section(const ReportData& data);
std::string diagnosis_section(const ReportData& data);
std::string warnings_section(const ReportData& data);
std::string bars_section(const ReportData& data);
std::string teams_section(const ReportData& data);
std::string trend_section(const ReportData& data);
std::string sweeps_section(const ReportData& data);
std::string roofline_section(const ReportData& data);
std::string samples_section(const ReportData& data);
std::string sensors_section(const ReportData& data);
std::string profile_section(const ReportData& data);
std::string setup_section(const ReportData& data);
std::string results_section(const ReportData& data);

// With " (not verified)" for another program's case.
std::string title_of(const cards::Comparison::Row& row);
// The card or the processor, as the driver describes it.
std::vector<std::string> description_of(const DeviceInfo& device);
// "54.7 tokens/s"
std::string quoted_rate(const Result& result);
// Nothing unless there are more than kMostPanels.
std::string note_on_cut(std::size_t total);
// A grid of the first kMostPanels, and a note if there were more.
std::string limited_grid(const std::vector<std::string>& panels_html);

}  // namespace gpubench::report
