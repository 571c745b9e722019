#include "cards/comparison.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <unordered_map>

#include "cards/names.hpp"
#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "results/identity.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::cards {
namespace {

using Column = Comparison::Column;
using Row = Comparison::Row;

std::string stem_of(const Candidate& candidate) { return std::filesystem::path(candidate.typed).stem(); }

std::vector<Column> columns_of(std::span<const Candidate> candidates, const CardTable& table) {
  std::vector<Column> columns;
  for (const Candidate& candidate : candidates) {
    if (!candidate.file) {
      columns.push_back({.name = candidate.name(), .candidate = &candidate, .card = candidate.card});
      continue;
    }
    const results::ResultFile& file = *candidate.file;
    const std::string name = candidate.name();
    const results::Devices subjects = results::subjects_of(file);
    for (const DeviceInfo* device : subjects) {
      const bool one_model = results::are_alike(results::devices_behind(file, *device));
      columns.push_back(
          {.name = subjects.size() == 1 ? name : name + " " + device->id,
           .candidate = &candidate,
           .device = device,
           .card = one_model ? table.find(device->card.empty() ? identify_card(*device) : device->card) : nullptr});
    }
  }
  std::set<std::string> taken;
  for (Column& column : columns) {
    const std::string name = column.name;
    for (int copy = 2; !taken.insert(column.name).second; ++copy) column.name = fmt::format("{} #{}", name, copy);
  }
  return columns;
}

// The runs of one case on one device differ only in their seeds or limits. A failure is never hidden.
Comparison::Cell measured_cell(std::vector<const Result*> runs) {
  const auto failed = std::ranges::find(runs, Status::failed, &Result::status);
  if (failed != runs.end()) return {.result = *failed};
  const Result* first = runs.front();
  std::erase_if(runs, [](const Result* run) { return run->status != Status::ok; });
  if (runs.empty()) return {.result = first};
  std::ranges::sort(runs, {}, [](const Result* run) { return results::headline_of(*run); });
  const Result* middle = runs[runs.size() / 2];
  return {.figure = Figure{.value = results::headline_of(*middle),
                           .low = results::headline_range(*runs.front())[0],
                           .high = results::headline_range(*runs.back())[1],
                           .basis = Basis::measured},
          .result = middle};
}

class RowBuilder {
 public:
  explicit RowBuilder(const std::vector<Column>& columns) : columns_(columns) {
    for (const EstimatedCase& benchmark : estimated_cases()) {
      row_for(results::identity_of(benchmark.workload, benchmark.params),
              {.name = benchmark.name,
               .title = results::case_title(benchmark.workload, benchmark.params),
               .headline = benchmark.headline});
    }
  }

  void add_figures(std::size_t column, const Estimator& estimator) {
    for (std::size_t i = 0; i < estimated_cases().size(); ++i) {
      rows_[i].cells[column].figure = estimator.figure(estimated_cases()[i], *columns_[column].card);
    }
  }

  void add_results(std::size_t column) {
    std::vector<std::vector<const Result*>> runs;
    const results::ResultFile& file = *columns_[column].candidate->file;
    const DeviceInfo& device = *columns_[column].device;
    for (const Result& result : file.results) {
      // Ratios are to the first column, so that is where joint cases go.
      if (results::is_joint(result) ? &device != &file.devices.front() : !results::is_listed_under(result, device))
        continue;
      std::string identity = results::identity_of(result.workload, result.params);
      Row blank{.name = result.id, .title = results::case_title(result), .unverified = results::is_unverified(result)};
      // One version of a tool is not held against another.
      if (const std::string version = results::condition_of(result, "version");
          !version.empty() && !result.params.has("version")) {
        identity += version;
        blank.name += ",version=" + version;
        blank.title += " version=" + version;
      }
      const Metric& quoted = row_for(identity, blank).headline;
      // Rates of different kinds never share a row.
      if (result.status == Status::ok && !quoted.key.empty() && quoted != result.headline)
        identity += result.headline.key;
      Row& row = row_for(identity, blank);
      if (result.status == Status::ok) row.headline = result.headline;
      runs.resize(rows_.size());
      runs[places_.at(identity)].push_back(&result);
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (!runs[i].empty()) rows_[i].cells[column] = measured_cell(std::move(runs[i]));
    }
  }

  std::vector<Row> take_rows() {
    const auto is_blank = [](const Comparison::Cell& cell) { return !cell.figure && cell.result == nullptr; };
    std::erase_if(rows_, [&](const Row& row) { return std::ranges::all_of(row.cells, is_blank); });
    return std::move(rows_);
  }

 private:
  Row& row_for(const std::string& identity, const Row& blank) {
    const auto [place, is_new] = places_.try_emplace(identity, rows_.size());
    if (is_new) rows_.emplace_back(blank).cells.resize(columns_.size());
    return rows_[place->second];
  }

  const std::vector<Column>& columns_;
  std::vector<Row> rows_;
  std::unordered_map<std::string, std::size_t> places_;
};

std::map<std::string, std::string> setup_of(const Column& column) {
  const results::ResultFile& file = *column.candidate->file;
  const auto count = [](std::int64_t number) { return number > 0 ? std::to_string(number) : ""; };
  std::map<std::string, std::string> setup{{"gpubench version", file.build.version},
                                           {"gpubench commit", file.build.commit},
                                           {"compiler", file.build.compiler},
                                           {"driver", file.host.driver},
                                           {"host CPU", file.host.cpu},
                                           {"host core count", count(file.host.cores)},
                                           {"host memory (GiB)", count(file.host.memory_bytes >> 30)},
                                           {"host kernel", file.host.kernel},
                                           {"host virtualisation", file.host.virtualisation},
                                           {"thread count", count(column.device->threads)}};
  for (const auto& [library, version] : file.build.libraries) setup[library + " library"] = version;
  std::erase_if(setup, [](const auto& entry) { return entry.second.empty(); });
  return setup;
}

std::vector<std::string> differences_of(const std::vector<Column>& columns) {
  std::vector<std::string> differences;
  std::map<std::string, std::set<std::string>> values;
  std::map<std::string, std::vector<std::string>> mentions;
  for (const Column& column : columns) {
    if (column.device == nullptr) continue;
    if (!column.candidate->file->complete)
      differences.push_back(fmt::format("The run of {} did not finish.", column.name));
    for (const auto& [what, value] : setup_of(column)) {
      values[what].insert(value);
      mentions[what].push_back(fmt::format("{} ({})", value, column.name));
    }
  }
  for (const auto& [what, seen] : values) {
    if (seen.size() > 1) differences.push_back(fmt::format("The {} differs: {}.", what, io::joined(mentions[what])));
  }
  return differences;
}

std::vector<Column*> columns_named(Comparison& comparison, const CardTable& table, const std::string& name) {
  const auto where = [&](const auto& fits) {
    std::vector<Column*> found;
    for (Column& column : comparison.columns) {
      if (fits(column)) found.push_back(&column);
    }
    return found;
  };
  std::vector<Column*> found = where([&](const Column& column) {
    const Candidate& from = *column.candidate;
    const bool its_file =
        from.file && (stem_of(from) == name || io::loose_name(from.file->label) == io::loose_name(name));
    return its_file || from.typed == name || io::loose_name(column.name) == io::loose_name(name);
  });
  if (!found.empty()) return found;
  // "a100" prices whichever A100 is being compared.
  const std::vector<const Card*> cards = cards_matching(table, name);
  found = where([&](const Column& column) { return std::ranges::find(cards, column.card) != cards.end(); });
  const auto another_card = [&](const Column* column) { return column->card != found.front()->card; };
  if (std::ranges::any_of(found, another_card)) found.clear();
  return found;
}

// Of one GPU.
struct Outlay {
  std::optional<double> watts, price;
  bool metered = false;
};

Outlay outlay_of(const Column& column, const std::optional<Telemetry>& telemetry) {
  Outlay outlay{.metered = telemetry && telemetry->power_w.value_or(0) > 0};
  if (outlay.metered) {
    outlay.watts = telemetry->power_w;
  } else if (column.card != nullptr && column.card->tdp_w > 0) {
    outlay.watts = column.card->tdp_w / column.gpus_per_board();
  }
  if (column.price) outlay.price = *column.price / column.gpus_per_board();
  return outlay;
}

// Of all who made the figure. What one of them lacks is not known of the whole.
Outlay outlay_behind(const Comparison& comparison, const Column& owner, const Result* result) {
  if (result == nullptr) return outlay_of(owner, std::nullopt);
  if (result->ranks.empty()) return results::is_team_rate(*result) ? Outlay{} : outlay_of(owner, result->telemetry);
  const results::ResultFile& file = *owner.candidate->file;
  if (owner.device->rank && !results::are_alike(results::devices_behind(file, *owner.device)))
    return {};  // One price cannot fit them.

  Outlay total{.watts = 0, .price = 0, .metered = true};
  const auto add = [](std::optional<double>& sum, std::optional<double> part) {
    sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
  };
  for (const RankResult& rank : result->ranks) {
    // Where each rank ran the case by itself, the figure is the slowest one's.
    if (!results::is_joint(*result) && results::metric_of(result->metrics, metric::slowest_rank) == rank.rank)
      return outlay_of(owner, rank.telemetry);
    const auto column = std::ranges::find_if(comparison.columns, [&](const Column& other) {
      return other.candidate == owner.candidate && (other.device->rank || other.device->id == rank.device);
    });
    const Outlay part = column != comparison.columns.end() ? outlay_of(*column, rank.telemetry) : Outlay{};
    add(total.watts, part.watts);
    add(total.price, part.price);
    total.metered &= part.metered;
  }
  return results::is_joint(*result) ? total : Outlay{};
}

}  // namespace

std::string Candidate::name() const {
  if (!file) return card->id;
  return file->label.empty() ? stem_of(*this) : file->label;
}

Candidate load_candidate(const std::string& path) { return {.typed = path, .file = results::load_result_file(path)}; }

std::string Comparison::Column::device_name() const {
  return device != nullptr ? results::team_name(results::devices_behind(*candidate->file, *device)) : card->name;
}

double Comparison::Column::memory_bytes() const {
  return device != nullptr ? static_cast<double>(device->memory_bytes) : card->memory_gib * (1 << 30);
}

bool Comparison::has_common_ground() const {
  if (columns.size() < 2 || std::ranges::any_of(columns, [](const Column& c) { return c.device == nullptr; }))
    return true;
  return std::ranges::any_of(rows, [](const Row& row) {
    return std::ranges::count_if(row.cells, [](const Cell& cell) { return cell.result != nullptr; }) > 1;
  });
}

Comparison compare(std::span<const Candidate> candidates, const CardTable& table) {
  Comparison comparison{.columns = columns_of(candidates, table)};
  RowBuilder builder(comparison.columns);
  std::optional<Estimator> estimator;
  for (std::size_t i = 0; i < comparison.columns.size(); ++i) {
    if (comparison.columns[i].device != nullptr) {
      builder.add_results(i);
      continue;
    }
    if (!estimator) estimator.emplace(table);
    builder.add_figures(i, *estimator);
  }
  comparison.rows = builder.take_rows();
  comparison.differences = differences_of(comparison.columns);
  return comparison;
}

void set_price(Comparison& comparison, const CardTable& table, std::string_view assignment) {
  const std::size_t equals = assignment.rfind('=');
  const std::string name(io::trimmed(assignment.substr(0, equals)));
  const double amount =
      equals == std::string_view::npos ? 0 : io::parse_number(io::trimmed(assignment.substr(equals + 1))).value_or(0);
  if (name.empty() || amount < 1e-6 || amount > 1e12) {
    throw BadInput(
        fmt::format("--price: '{}' is not NAME=AMOUNT with a plain number above zero, as in p40=180", assignment));
  }
  const std::vector<Column*> columns = columns_named(comparison, table, name);
  if (columns.empty()) {
    std::vector<std::string> names;
    for (const Column& column : comparison.columns) names.push_back(column.name);
    throw BadInput(fmt::format("--price: '{}' does not name one of the columns: {}", name, io::joined(names)));
  }
  for (Column* column : columns) column->price = amount;
}

Economy economy_of(const Comparison& comparison, const Row& row, std::size_t column, std::optional<double> kwh_price) {
  const Comparison::Cell& cell = row.cells[column];
  const Column& owner = comparison.columns[column];
  Economy economy;
  if (!cell.figure) return economy;
  const double value = cell.figure->value;
  if (const std::optional<Figure>& first = row.cells.front().figure) {
    economy.ratio = results::is_better_lower(row.headline) ? first->value / value : value / first->value;
  }
  if (results::is_better_lower(row.headline)) return economy;

  if (cell.result != nullptr && cell.result->conditions.has("gpus")) return economy;  // A tool used several cards.
  const Outlay outlay = outlay_behind(comparison, owner, cell.result);
  economy.watts = outlay.watts;
  economy.watts_measured = outlay.metered;
  if (economy.watts) economy.per_watt = value / *economy.watts;
  if (outlay.price) economy.per_price = value / *outlay.price;
  if (economy.watts && kwh_price && metric::counts_tokens(row.headline)) {
    constexpr double kJoulesPerKwh = 3.6e6;
    economy.cost_per_million_tokens = 1e6 / value * *economy.watts / kJoulesPerKwh * *kwh_price;
  }
  return economy;
}

}  // namespace gpubench::cards
