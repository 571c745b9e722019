// p2p cases as matrices, and all-reduces as sweeps of size.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "graph/units.hpp"
#include "io/text.hpp"
#include "results/identity.hpp"
#include "results/rates.hpp"
#include "results/run_output.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench {
namespace {

using Results = std::vector<const Result*>;

constexpr std::size_t kMostColumns = 16;

bool is_p2p(const Result& result) { return result.workload == "p2p"; }

std::string text_of(const Result& result, std::string_view name) {
  const Value* value = result.params.find(name);
  return value != nullptr ? to_text(*value) : "";
}

std::string size_text(const Result& result) { return human_bytes(static_cast<double>(result.params.integer("size"))); }

std::string status_text(const Result& result) { return result.status == Status::skipped ? "skipped" : "FAILED"; }

// The cases that differ only in what their table spreads out, in the order they first ran.
std::vector<Results> groups_of(const ResultFile& file) {
  std::vector<Results> groups;
  std::map<std::string, std::size_t> places;
  for (const Result& result : file.results) {
    if (!is_in_link_table(result)) continue;
    Params others = result.params;
    for (const char* key : {"from", "to", is_p2p(result) ? "" : "size"}) others.erase(key);
    const std::size_t place = places.try_emplace(identity_of(result.workload, others), groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(&result);
  }
  return groups;
}

std::string matrix_title(const Result& result) {
  const std::string route = text_of(result, "route");
  const std::string kind = text_of(result, "kind");
  return fmt::format("p2p {} in {}{}, {} at a time", kind, kind == "latency" ? "us" : "GB/s",
                     route.empty()     ? ""
                     : route == "host" ? ", through the host"
                                       : ", " + route,
                     size_text(result));
}

class Matrix {
 public:
  Matrix(const Results& pairs, bool mpi) : prefix_(mpi ? "rank " : "cuda:") {
    for (const Result* pair : pairs) {
      receivers_.insert(pair->params.integer("to"));
      const Result*& cell = cells_[pair->params.integer("from")][pair->params.integer("to")];
      if (cell == nullptr || cell->status != Status::failed) cell = pair;  // A repeat never hides a failure.
    }
  }

  Table table() const { return receivers_.size() <= kMostColumns ? as_grid() : as_list(); }

 private:
  std::string name(std::int64_t end) const { return prefix_ + std::to_string(end); }

  static std::string figure(const Result& pair) {
    return pair.status == Status::ok ? rate_text(headline_of(pair)) : status_text(pair);
  }

  Table as_grid() const {
    Table table{{{"From / to"}}};
    for (const std::int64_t to : receivers_) table.columns.push_back({name(to), Align::right});
    for (const auto& [from, pairs] : cells_) {
      Table::Row& row = table.rows.emplace_back(Table::Row{{name(from)}});
      for (const std::int64_t to : receivers_) {
        const auto pair = pairs.find(to);
        row.cells.push_back(pair != pairs.end() ? figure(*pair->second) : "-");
        if (pair == pairs.end()) continue;
        for (const std::string& note : notes_of(*pair->second))
          row.notes.push_back(fmt::format("to {}: {}", name(to), note));
      }
    }
    return table;
  }

  Table as_list() const {
    Table table{{{"From"}, {"To"}, {"Figure", Align::right}}};
    for (const auto& [from, pairs] : cells_) {
      for (const auto& [to, pair] : pairs)
        table.rows.push_back({{name(from), name(to), figure(*pair)}, notes_of(*pair)});
    }
    return table;
  }

  std::string prefix_;
  std::set<std::int64_t> receivers_;
  std::map<std::int64_t, std::map<std::int64_t, const Result*>> cells_;
};

TitledTable sweep_of(const ResultFile& file, const Results& sizes) {
  const Devices team = team_of(file, *sizes.front());
  const std::int64_t members = sizes.front()->params.integer("gpus");
  TitledTable sweep{fmt::format("allreduce {} gpus={}", text_of(*sizes.front(), "dtype"), members),
                    {{{"Size", Align::right},
                      {"Time", Align::right},
                      {"Spread", Align::right},
                      {"Algorithm bandwidth", Align::right},
                      {"Bus bandwidth", Align::right}}}};
  if (std::ssize(team) == members) sweep.title += ": " + team_name(team);
  for (const Result* result : sizes) {
    const auto rate = [&](std::string_view key) {
      const std::optional<double> value = metric_of(result->metrics, key);
      return value ? metric_text(key, *value) : "";
    };
    const bool ok = result->status == Status::ok;
    Table::Row& row = sweep.table.rows.emplace_back(
        Table::Row{{size_text(*result), ok ? human_seconds(result->time->median_s) : status_text(*result),
                    ok ? spread_text(*result->time) : "", rate("algbw_gbps"), rate("busbw_gbps")},
                   notes_of(*result)});
    const auto on_every_row = [&](const std::string& note) {
      return std::ranges::all_of(sizes,
                                 [&](const Result* other) { return std::ranges::count(notes_of(*other), note) > 0; });
    };
    if (result != sizes.back()) std::erase_if(row.notes, on_every_row);
  }
  drop_empty_columns(sweep.table);
  return sweep;
}

}  // namespace

bool is_in_link_table(const Result& result) {
  const auto has = [&](std::string_view key) { return integer_param(result, key).has_value(); };
  if (!result.tool.empty() || !has("size")) return false;
  return is_p2p(result) ? has("from") && has("to") && result.params.has("kind")
                        : result.workload == "allreduce" && has("gpus");
}

std::vector<TitledTable> link_tables(const ResultFile& file) {
  std::vector<TitledTable> tables;
  for (const Results& group : groups_of(file)) {
    if (is_p2p(*group.front())) {
      tables.push_back({matrix_title(*group.front()), Matrix(group, file.devices.front().rank.has_value()).table()});
    } else {
      tables.push_back(sweep_of(file, group));
    }
  }
  return tables;
}

}  // namespace gpubench
