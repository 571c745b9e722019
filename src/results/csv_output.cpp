#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"

namespace gpubench::results {
namespace {

std::string number_cell(std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; }

// The ranks, each one's headline figure where it has one, and the outliers, all with spaces between.
std::vector<std::string> rank_cells(const Result& result) {
  std::vector<std::string> ranks, figures, outliers;
  for (const RankResult& rank : result.ranks) {
    ranks.push_back(std::to_string(rank.rank));
    if (const auto figure = metric_of(rank.metrics, result.headline)) figures.push_back(number_cell(figure));
    if (rank.outlier) outliers.push_back(ranks.back());
  }
  return {io::joined(ranks, " "), io::joined(figures, " "), io::joined(outliers, " ")};
}

void add_rank_columns(Table& table, const ResultFile& file) {
  if (std::ranges::all_of(file.results, [](const Result& result) { return result.ranks.empty(); })) return;
  table.columns.insert(table.columns.end(), {{"ranks"}, {"rank_figures"}, {"outlier_ranks"}});
  for (std::size_t i = 0; i < file.results.size(); ++i)
    std::ranges::move(rank_cells(file.results[i]), std::back_inserter(table.rows[i].cells));
}

// Last, so that no older column moves.
void add_api_column(Table& table, const ResultFile& file) {
  if (std::ranges::all_of(file.results, [](const Result& result) { return result.api.empty(); })) return;
  table.columns.push_back({"api"});
  for (std::size_t i = 0; i < file.results.size(); ++i) table.rows[i].cells.push_back(file.results[i].api);
}

// The same first columns in every file, and then whichever other metrics and parameters there are.
Table csv_table(const ResultFile& file) {
  std::vector<std::string> metrics = {metric::tflops, metric::gbps, metric::examples_per_s, metric::tokens_per_s,
                                      metric::percent_of_peak};
  std::vector<std::string> params;
  for (const Result& result : file.results) {
    for (const auto& figure : result.metrics) {
      if (std::ranges::count(metrics, figure.first) == 0) metrics.push_back(figure.first);
    }
    for (const auto& param : result.params.entries()) {
      if (std::ranges::count(params, param.first) == 0) params.push_back(param.first);
    }
  }
  // Last, so that no older column moves.
  std::ranges::stable_partition(
      params, [](const std::string& key) { return key != "unit" && key != "better" && key != kModelName; });
  Table table{{{"id"},
               {"workload"},
               {"device"},
               {"device_name"},
               {"label"},
               {"status"},
               {"reason"},
               {"warnings"},
               {"headline"},
               {"median_s"},
               {"ci95_low_s"},
               {"ci95_high_s"},
               {"parameters"},
               {"sm_clock_mhz"},
               {"power_w"},
               {"temperature_c"}}};
  for (const std::string& key : metrics) table.columns.push_back({key});
  for (const std::string& key : params)
    table.columns.push_back({std::ranges::count(metrics, key) > 0 ? "param_" + key : key});

  for (const Result& result : file.results) {
    const Timing* time = result.status == Status::ok && result.time ? &*result.time : nullptr;
    const auto bound = [&](std::size_t end) {
      return time != nullptr && time->ci95_s ? number_cell(time->ci95_s->at(end)) : "";
    };
    const Telemetry sensors = result.telemetry.value_or(Telemetry{});
    std::vector<std::string> cells = {result.id,
                                      result.workload,
                                      result.device,
                                      team_name(team_of(file, result)),
                                      file.label,
                                      std::string(name_of(result.status)),
                                      result.reason,
                                      io::joined(texts_of(result.warnings), "; "),
                                      result.headline,
                                      time != nullptr ? number_cell(time->median_s) : "",
                                      bound(0),
                                      bound(1),
                                      number_cell(result.work.parameters),
                                      number_cell(sensors.sm_clock_mhz),
                                      number_cell(sensors.power_w),
                                      number_cell(sensors.temperature_c)};
    for (const std::string& key : metrics) cells.push_back(number_cell(metric_of(result.metrics, key)));
    for (const std::string& key : params)
      cells.push_back(result.params.has(key) ? to_text(*result.params.find(key)) : "");
    table.rows.push_back({std::move(cells)});
  }
  add_rank_columns(table, file);
  add_api_column(table, file);
  return table;
}

}  // namespace

std::string results_csv(const ResultFile& file) { return to_csv(csv_table(file)); }

}  // namespace gpubench::results
