// Cases that differ in one number only, as curves.
#include <fmt/format.h>

#include <set>

#include "io/text.hpp"
#include "io/units.hpp"
#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"
#include "results/engines.hpp"
#include "results/identity.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

// One number that a case has, in one parameter or in several that move together.
struct Knob {
  std::string name;
  std::vector<std::string> parameters;
  std::int64_t value = 0;
};

struct Curve {
  const Run* run = nullptr;
  Params others;
  std::map<std::int64_t, const Result*> results;
};

struct ChartKey {
  std::size_t group = 0;
  std::string workload, knob, headline;
  auto operator<=>(const ChartKey&) const = default;
};
using Curves = std::map<std::pair<std::size_t, std::string>, Curve>;

std::vector<Knob> knobs_of(const Result& result) {
  std::vector<Knob> knobs;
  const auto names_a_device = [](const std::string& name) { return name == "from" || name == "to"; };
  for (const auto& [name, value] : result.params.entries()) {
    const auto* number = std::get_if<std::int64_t>(&value);
    if (number != nullptr && results::defines_work(result.workload, name) && !names_a_device(name))
      knobs.push_back({name, {name}, *number});
  }
  for (const std::vector<std::string>& sides : {std::vector<std::string>{"m", "n", "k"}, {"height", "width"}}) {
    const auto first = std::ranges::find(knobs, sides.front(), &Knob::name);
    if (first == knobs.end()) continue;
    const std::int64_t size = first->value;
    const auto is_equal_side = [&](const Knob& knob) { return cards::lists(sides, knob.name) && knob.value == size; };
    if (std::ranges::count_if(knobs, is_equal_side) == std::ssize(sides))
      knobs.push_back({io::joined(sides, " = "), sides, size});
  }
  return knobs;
}

std::map<ChartKey, Curves> find_curves(const ReportData& data) {
  std::map<ChartKey, Curves> charts;
  for (const Run& run : data.featured) {
    for (const Result* result : run.measured()) {
      for (const Knob& knob : knobs_of(*result)) {
        Params others = result->params;
        for (const std::string& name : knob.parameters) others.erase(name);
        Curve& curve = charts[{run.group, result->workload, knob.name, result->headline.key}]
                             [{run.column, results::identity_of(result->workload, others)}];
        curve.run = &run;
        curve.others = std::move(others);
        curve.results.emplace(knob.value, result);
      }
    }
  }
  for (auto& [key, curves] : charts)
    std::erase_if(curves, [](const auto& entry) { return entry.second.results.size() < 2; });
  return charts;
}

// The settings of a curve that all of its chart's curves share, or else those that set it apart.
std::vector<std::string> settings_of(const ChartKey& key, const Curve& curve, std::span<const Curve* const> chart,
                                     bool shared) {
  std::vector<std::string> settings;
  for (const Params::Entry& entry : curve.others.entries()) {
    const bool all_have_it = std::ranges::all_of(chart, [&](const Curve* other) {
      const Value* value = other->others.find(entry.first);
      return value != nullptr && *value == entry.second;
    });
    if (all_have_it == shared && results::defines_work(key.workload, entry.first)) {
      settings.push_back(entry.first + "=" + to_text(entry.second));
    }
  }
  return settings;
}

std::string chart_of(const ReportData& data, const ChartKey& key, std::span<const Curve* const> curves) {
  const Result& first = *curves.front()->results.begin()->second;
  Plot plot{.x = {.title = key.knob}, .y = {.title = first.headline.unit, .from_zero = true}};
  std::set<double> ticks;
  for (const Curve* curve : curves) {
    std::vector<std::string> name = settings_of(key, *curve, curves, false);
    if (data.featured.size() > 1) name.insert(name.begin(), curve->run->name);
    if (results::is_llama_cpp(curve->others)) name.emplace_back("(not verified)");
    Plot::Series& series =
        plot.series.emplace_back(Plot::Series{.name = io::joined(name, " "), .colour = plot.series.size()});
    for (const auto& [value, result] : curve->results) {
      series.points.push_back({static_cast<double>(value), results::headline_of(*result),
                               results::case_title(*result) + ": " + quoted_rate(*result)});
      ticks.insert(static_cast<double>(value));
    }
  }
  plot.x.ticks.assign(ticks.begin(), ticks.end());
  plot.x.logarithmic = plot.x.ticks.front() > 0 && plot.x.ticks.back() >= 4 * plot.x.ticks.front();
  plot.x.label = [](double value) { return fmt::format("{:.0f}", value); };
  const Parameter* declared = schema_of(key.workload).find(key.knob);
  if (declared != nullptr && declared->kind == Parameter::Kind::bytes) plot.x.label = io::human_bytes;
  const std::string shared = io::joined(settings_of(key, *curves.front(), curves, true), " ");
  const char* mark = key.workload == results::kExternalWorkload ? " (not verified)" : "";
  return html::panel(fmt::format("{} by {}{}", key.workload, key.knob, mark),
                     draw(std::move(plot)) + html::note(shared));
}

}  // namespace

std::string sweeps_section(const ReportData& data) {
  std::vector<std::string> panels;
  for (const auto& [key, found] : find_curves(data)) {
    std::vector<const Curve*> curves;
    for (const auto& entry : found) curves.push_back(&entry.second);
    for (std::size_t first = 0; first < curves.size(); first += html::kColours) {
      panels.push_back(
          chart_of(data, key, std::span(curves).subspan(first, std::min(html::kColours, curves.size() - first))));
    }
  }
  return limited_grid(panels);
}

}  // namespace gpubench::report
