// The figures of cases that several devices ran, for `run` and the report.
#pragma once

#include <string>
#include <vector>

#include "results/result_file.hpp"
#include "results/table.hpp"

namespace gpubench::results {

// Past this many, ranks are summed up and only outliers are named.
inline constexpr std::size_t kMostRanksListed = 8;

struct TitledTable {
  std::string title;
  Table table;
  std::vector<std::string> notes;  // Those that hold for all its cases. Other reasons and warnings are rows' notes.
};

// A matrix for each kind of p2p case, and a sweep of sizes for each all-reduce.
std::vector<TitledTable> link_tables(const ResultFile& file);
bool is_in_link_table(const Result& result);

// These are "" where the result lacks the metric.
std::string figure_text(const Result& result, const Metric& metric);
std::string percent_text(const Result& result, const Metric& metric);

// Sentences on scaling, and on each rank's figure. Nothing for a case of one device.
std::vector<std::string> team_notes(const ResultFile& file, const Result& result);
// Whether the metric is in those sentences, or is one of the figures above.
bool is_team_metric(const Result& result, const std::string& key);
// A row for each rank.
Table rank_table(const ResultFile& file, const Result& result);

// "8 ranks on 2 hosts: 8 x Tesla P40", or "ID, ID: Tesla P40 + Tesla P100".
std::string fleet_title(const ResultFile& file);

}  // namespace gpubench::results
