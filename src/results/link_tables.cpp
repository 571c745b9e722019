// p2p cases as matrices, and all-reduces as sweeps of size.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/text.hpp"
#include "io/units.hpp"
#include "results/identity.hpp"
#include "results/rates.hpp"
#include "results/run_output.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::results {
namespace {

using Results = std::vector<const Result*>;
using Notes = std::vector<std::string>;

constexpr std::size_t kMostColumns = 16;

bool is_p2p(const Result& result) { return result.workload == "p2p"; }

std::string size_text(const Result& result) {
  return io::human_bytes(static_cast<double>(result.params.integer("size")));
}

std::string status_text(const Result& result) { return result.status == Status::skipped ? "skipped" : "FAILED"; }

// The cases that differ only in what their table has as rows and columns, in the order they first ran.
std::vector<Results> groups_of(const ResultFile& file) {
  std::vector<Results> groups;
  std::map<std::string, std::size_t> indices;
  for (const Result& result : file.results) {
    if (!is_in_link_table(result)) continue;
    Params others = result.params;
    for (const char* key : {"from", "to", is_p2p(result) ? "" : "size"}) others.erase(key);
    const std::size_t index = indices.try_emplace(identity_of(result.workload, others), groups.size()).first->second;
    groups.resize(indices.size());
    groups[index].push_back(&result);
  }
  return groups;
}

Notes common_notes(const Results& group) {
  Notes common = notes_of(*group.front());
  for (const Result* result : group) {
    const Notes own = notes_of(*result);
    std::erase_if(common, [&](const std::string& note) { return std::ranges::count(own, note) == 0; });
  }
  return common;
}

Notes notes_beyond(const Notes& common, const Result& result) {
  Notes notes = notes_of(result);
  std::erase_if(notes, [&](const std::string& note) { return std::ranges::count(common, note) > 0; });
  return notes;
}

std::string matrix_title(const Result& result) {
  const std::string route = text_param(result, "route");
  const std::string kind = text_param(result, "kind");
  return fmt::format("p2p {} in {}{}, {} at a time", kind, kind == "latency" ? "us" : "GB/s",
                     route.empty()     ? ""
                     : route == "host" ? ", through the host"
                                       : ", " + route,
                     size_text(result));
}

class Matrix {
 public:
  Matrix(const Results& pairs, bool mpi, Notes common)
      : prefix_(mpi ? "rank " : DeviceInfo{.id = pairs.front()->device}.scheme() + ":"), common_(std::move(common)) {
    for (const Result* pair : pairs) {
      receivers_.insert(pair->params.integer("to"));
      const Result*& cell = cells_[pair->params.integer("from")][pair->params.integer("to")];
      if (cell == nullptr || cell->status != Status::failed) cell = pair;  // A repeat never hides a failure.
    }
  }

  Table table() const { return receivers_.size() <= kMostColumns ? as_grid() : as_list(); }

 private:
  using Row = std::map<std::int64_t, const Result*>;  // By receiver.

  std::string name(std::int64_t end) const { return prefix_ + std::to_string(end); }

  static std::string figure(const Result& pair) {
    return pair.status == Status::ok ? rate_text(headline_of(pair)) : status_text(pair);
  }

  // Receivers with the same note share its mention.
  Notes notes_on(const Row& pairs) const {
    std::map<std::string, std::vector<std::string>> receivers;
    for (const auto& [to, pair] : pairs) {
      for (const std::string& note : notes_beyond(common_, *pair)) receivers[note].push_back(name(to));
    }
    Notes notes;
    for (const auto& [note, names] : receivers) notes.push_back(fmt::format("to {}: {}", io::joined(names), note));
    return notes;
  }

  Table as_grid() const {
    Table table{{{"From / to"}}};
    for (const std::int64_t to : receivers_) table.columns.push_back({name(to), Align::right});
    for (const auto& [from, pairs] : cells_) {
      Table::Row& row = table.rows.emplace_back(Table::Row{{name(from)}});
      for (const std::int64_t to : receivers_) {
        const auto pair = pairs.find(to);
        row.cells.push_back(pair != pairs.end() ? figure(*pair->second) : "-");
      }
      row.notes = notes_on(pairs);
    }
    return table;
  }

  Table as_list() const {
    Table table{{{"From"}, {"To"}, {"Figure", Align::right}}};
    for (const auto& [from, pairs] : cells_) {
      for (const auto& [to, pair] : pairs)
        table.rows.push_back({{name(from), name(to), figure(*pair)}, notes_beyond(common_, *pair)});
    }
    return table;
  }

  std::string prefix_;
  Notes common_;
  std::set<std::int64_t> receivers_;
  std::map<std::int64_t, Row> cells_;
};

TitledTable sweep_of(const ResultFile& file, const Results& sizes) {
  const Devices team = team_of(file, *sizes.front());
  const std::int64_t ranks = sizes.front()->params.integer("gpus");
  TitledTable sweep{fmt::format("allreduce {} gpus={}", text_param(*sizes.front(), "dtype"), ranks),
                    {{{"Size", Align::right},
                      {"Time", Align::right},
                      {"Spread", Align::right},
                      {"Algorithm bandwidth", Align::right},
                      {"Bus bandwidth", Align::right}}},
                    common_notes(sizes)};
  if (std::ssize(team) == ranks) sweep.title += ": " + team_name(team);
  for (const Result* result : sizes) {
    const auto rate = [&](const Metric& key) {
      const std::optional<double> value = metric_of(result->metrics, key);
      return value ? metric_text(key, *value) : "";
    };
    const bool ok = result->status == Status::ok;
    sweep.table.rows.push_back(
        {{size_text(*result), ok ? io::human_seconds(result->time->median_s) : status_text(*result),
          ok ? spread_text(*result->time) : "", rate(metric::algbw_gbps), rate(metric::busbw_gbps)},
         notes_beyond(sweep.notes, *result)});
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
      const Notes common = common_notes(group);
      const Matrix matrix(group, file.devices.front().rank.has_value(), common);
      tables.push_back({matrix_title(*group.front()), matrix.table(), common});
    } else {
      tables.push_back(sweep_of(file, group));
    }
  }
  return tables;
}

}  // namespace gpubench::results
