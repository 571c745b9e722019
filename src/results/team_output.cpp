#include "results/team_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/text.hpp"
#include "io/units.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::results {
namespace {

const DeviceInfo* device_at(const ResultFile& file, double rank) {
  return rank >= 0 && rank < static_cast<double>(file.devices.size()) ? &file.devices[static_cast<std::size_t>(rank)]
                                                                      : nullptr;
}

std::string name_of(const ResultFile& file, const RankResult& rank) {
  const DeviceInfo* device = device_at(file, rank.rank);
  return device != nullptr ? rank_name(*device) : rank.device;
}

std::string scaling_note(const ResultFile& file, const Result& result) {
  std::vector<std::string> parts;
  if (const std::string single = figure_text(result, metric::single(result.headline)); !single.empty())
    parts.push_back(fmt::format("the first device alone does {}", single));
  if (const auto exposed = metric_of(result.metrics, metric::exposed_communication_ms))
    parts.push_back(fmt::format("exposed communication {} ms", rate_text(*exposed)));
  const DeviceInfo* slowest = device_at(file, metric_of(result.metrics, metric::slowest_rank).value_or(-1));
  if (slowest != nullptr && is_joint(result)) parts.push_back(fmt::format("the slowest is {}", rank_name(*slowest)));
  return io::joined(parts, "; ");
}

std::string ranks_note(const ResultFile& file, const Result& result) {
  const bool folded = result.ranks.size() > kMostRanksListed;
  std::vector<double> figures;
  std::vector<std::string> named;
  for (const RankResult& rank : result.ranks) {
    const std::optional<double> figure = metric_of(rank.metrics, result.headline);
    if (!figure) return "";
    figures.push_back(*figure);
    if (folded && !rank.outlier) continue;
    const std::string name =
        file.devices.front().rank && !folded ? fmt::format("rank {}", rank.rank) : name_of(file, rank);
    named.push_back(fmt::format("{}: {}{}", name, rate_text(*figure), rank.outlier && !folded ? " (OUTLIER)" : ""));
  }
  if (figures.empty()) return "";
  const std::string heading = fmt::format("{} of each{}", result.headline.unit, is_joint(result) ? " by itself" : "");
  if (!folded) return fmt::format("{}: {}", heading, io::joined(named));

  std::ranges::sort(figures);
  if (const std::size_t outliers = named.size(); outliers > kMostRanksListed) {
    named.resize(kMostRanksListed);
    named.push_back(fmt::format("and {} more", outliers - kMostRanksListed));
  }
  return fmt::format("{}: {} to {}, with {} in the middle; {}", heading, rate_text(figures.front()),
                     rate_text(figures.back()), rate_text(figures[figures.size() / 2]),
                     named.empty() ? "no outlier" : "OUTLIERS: " + io::joined(named));
}

}  // namespace

std::string figure_text(const Result& result, const Metric& metric) {
  const std::optional<double> figure = metric_of(result.metrics, metric);
  return figure ? metric_text(metric, *figure) : "";
}

std::string percent_text(const Result& result, const Metric& metric) {
  const std::optional<double> percent = metric_of(result.metrics, metric);
  return percent ? fmt::format("{:.0f}%", *percent) : "";
}

bool is_team_metric(const Result& result, const std::string& key) {
  using namespace metric;
  const std::array all = {alone(result.headline),
                          total(result.headline),
                          single(result.headline),
                          percent_of_alone,
                          scaling_efficiency_percent,
                          exposed_communication_ms,
                          slowest_rank};
  return std::ranges::count(all, key, &Metric::key) > 0;
}

std::vector<std::string> team_notes(const ResultFile& file, const Result& result) {
  std::vector<std::string> notes = {scaling_note(file, result), ranks_note(file, result)};
  std::erase(notes, "");
  return notes;
}

Table rank_table(const ResultFile& file, const Result& result) {
  Table table{{{"Device"},
               {"Name"},
               {is_joint(result) ? "By itself" : "Rate", Align::right},
               {"Time", Align::right},
               {"Remark"}}};
  for (const RankResult& rank : result.ranks) {
    const std::optional<double> figure = metric_of(rank.metrics, result.headline);
    table.rows.push_back({{name_of(file, rank), rank.name, figure ? metric_text(result.headline, *figure) : "",
                           rank.median_s ? io::human_seconds(*rank.median_s) : "", rank.outlier ? "OUTLIER" : ""}});
  }
  drop_empty_columns(table);
  return table;
}

std::string fleet_title(const ResultFile& file) {
  Devices all;
  std::vector<std::string> ids;
  std::set<int> hosts;
  for (const DeviceInfo& device : file.devices) {
    all.push_back(&device);
    ids.push_back(device.id);
    hosts.insert(device.host.value_or(0));
  }
  const std::string who = file.devices.front().rank ? fmt::format("{} on {}", io::counted(all.size(), "rank"),
                                                                  io::counted(hosts.size(), "host"))
                                                    : io::joined(ids);
  return fmt::format("{}: {}", who, team_name(all));
}

}  // namespace gpubench::results
