// Each case's arithmetic rate against its arithmetic per byte, under the device's limits.
#include <fmt/format.h>

#include "cards/peaks.hpp"
#include "io/text.hpp"
#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

constexpr std::size_t kMostNumbered = 30;
constexpr std::size_t kMostPoints = 2000;

struct Roofs {
  double gbps = 0;                       // 0 if not known.
  std::map<std::string, double> tflops;  // By the name in the legend.
  std::string remark;
};

bool has_intensity(const Result& result) {
  return result.time && result.work.flops.value_or(0) > 0 && result.work.bytes.value_or(0) > 0;
}

double tflops_of(const Result& result) { return *result.work.flops / result.time->median_s / 1e12; }

std::string unit_asked(const Result& result) {
  const Value* dtype = result.params.find("dtype");
  const Value* accumulate = result.params.find("accumulate");
  if (accumulate != nullptr && to_text(*accumulate) == "fp16") return "fp16_acc16";
  return dtype != nullptr ? to_text(*dtype) : "fp32";
}

Roofs rated_roofs(const Run& run) {
  Roofs roofs{.gbps = cards::peak_of(*run.device, "memory").value_or(Peak{}).rated,
              .remark = "The roofs are dense peaks at the rated clock"};
  for (const Result* result : run.measured()) {
    const std::optional<Peak> peak =
        has_intensity(*result) ? cards::peak_of(*run.device, unit_asked(*result)) : std::nullopt;
    if (peak) roofs.tflops[peak->unit + " peak"] = peak->rated;
  }
  return roofs;
}

Roofs measured_roofs(const Run& run) {
  Roofs roofs{.remark = "No peaks are known for this device, so the roof is the best that this run measured"};
  for (const Result* result : run.measured()) {
    if (result->workload == "bandwidth" && result->headline == metric::gbps)
      roofs.gbps = std::max(roofs.gbps, results::headline_of(*result));
    if (!has_intensity(*result) || results::is_team_rate(*result)) continue;
    double& best = roofs.tflops["best measured"];
    best = std::max(best, tflops_of(*result));
  }
  return roofs;
}

void add_roofs(Plot& plot, const Roofs& roofs, double least, double most) {
  const double slope = roofs.gbps / 1e3;  // TFLOP/s for each FLOP per byte.
  for (const auto& [name, tflops] : roofs.tflops) {
    const double ridge = slope > 0 ? tflops / slope : least;
    const double left = std::min(least, ridge) / 2;
    plot.series.push_back(
        {.name = fmt::format("{} {}", name, results::rate_text(tflops)),
         .colour = html::kColours - plot.series.size() % html::kColours,
         .style = Plot::Style::dashed,
         .points = {{left, slope > 0 ? left * slope : tflops}, {ridge, tflops}, {2 * std::max(most, ridge), tflops}}});
  }
}

std::string roofline_of(const ReportData& data, const Run& run) {
  std::vector<const Result*> placed = run.measured();
  // The roofs are one card's.
  if (!results::are_alike(results::devices_behind(*run.file, *run.device))) return "";
  std::erase_if(placed, [](const Result* result) { return results::is_team_rate(*result); });
  const std::size_t unplaced = std::erase_if(placed, [](const Result* result) { return !has_intensity(*result); });
  if (placed.empty()) return "";
  const std::size_t beyond = placed.size() - std::min(placed.size(), kMostPoints);
  placed.resize(placed.size() - beyond);

  Plot plot{.x = {.title = "FLOPs per byte", .logarithmic = true}, .y = {.title = "TFLOP/s", .logarithmic = true}};
  std::vector<Plot::Point> points;
  std::string key;
  for (const Result* result : placed) {
    const bool numbered = placed.size() <= kMostNumbered;
    points.push_back({*result->work.flops / *result->work.bytes, tflops_of(*result), results::case_title(*result),
                      numbered ? std::to_string(points.size() + 1) : ""});
    if (numbered) key += html::text("li", "", results::case_title(*result));
  }
  const auto [least, most] = std::ranges::minmax(points, {}, &Plot::Point::x);
  plot.series.push_back({.style = Plot::Style::points, .points = std::move(points)});
  Roofs roofs = rated_roofs(run);
  if (roofs.tflops.empty()) roofs = measured_roofs(run);
  add_roofs(plot, roofs, least.x, most.x);

  std::string remark =
      roofs.remark + (roofs.gbps > 0 ? fmt::format("; the slope is {} GB/s.", results::rate_text(roofs.gbps)) : ".");
  if (unplaced > 0)
    remark += fmt::format(" Not shown: {} without a count of both FLOPs and bytes.", io::counted(unplaced, "case"));
  if (beyond > 0) remark += fmt::format(" There is no room for {} more.", beyond);
  return html::grid(html::panel(data.titled("Rate by arithmetic intensity", run), draw(std::move(plot))) +
                    html::panel("Key", html::note(remark) + html::element("ol", "note", key)));
}

}  // namespace

std::string roofline_section(const ReportData& data) {
  std::string section;
  for (const Run& run : data.leading()) section += roofline_of(data, run);
  return section;
}

}  // namespace gpubench::report
