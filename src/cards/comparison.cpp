#include "cards/comparison.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <set>
#include <unordered_map>

#include "cards/llama_bench_run.hpp"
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

// Another tool's several cards are one device in the file. 1 unless all of its results agree.
int cards_behind(const results::ResultFile& file, const DeviceInfo& device) {
  std::set<double> counts;
  for (const Result& result : file.results) {
    if (result.device == device.id) counts.insert(io::parse_number(results::condition_of(result, "gpus")).value_or(1));
  }
  return counts.size() == 1 ? static_cast<int>(std::clamp(*counts.begin(), 1.0, 1e3)) : 1;
}

std::vector<Column> columns_of(std::span<const Candidate> candidates, const CardTable& table) {
  std::vector<Column> columns;
  for (const Candidate& candidate : candidates) {
    if (!candidate.file) {
      const std::vector<Rig::Board>& boards = candidate.rig.boards;
      columns.push_back(
          {.name = candidate.name(), .candidate = &candidate, .card = boards.size() == 1 ? boards[0].card : nullptr});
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
           .card = one_model ? table.find(device->card.empty() ? identify_card(*device) : device->card) : nullptr,
           .cards = cards_behind(file, *device)});
    }
  }
  std::map<std::string, int> copies;
  for (Column& column : columns) {
    while (++copies[column.name] > 1) column.name = fmt::format("{} #{}", column.name, copies[column.name]);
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
                           .basis = middle->tool.empty() ? Basis::measured : Basis::unverified},
          .result = middle};
}

Comparison::Cell llm_cell(const LlmEstimator& estimator, const Rig& rig, const ModelSize& model, double context,
                          const LlmTest& test) {
  const Placement placement = estimator.place(rig, model, context);
  Comparison::Cell cell{.figure = estimator.figure(rig, placement, model, test), .gpus = placement.gpus.size()};
  if (!cell.figure) cell.remark = placement.fits() ? "no estimate" : "too big";
  return cell;
}

std::string settings_text(const Params& params) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : params.entries()) settings.push_back(fmt::format("{}={}", name, to_text(value)));
  return io::joined(settings, " ");
}

class RowBuilder {
 public:
  RowBuilder(const std::vector<Column>& columns, const ModelRequest& request) : columns_(columns) {
    const bool has_cards = std::ranges::any_of(columns, [](const Column& it) { return it.device == nullptr; });
    for (const ModelSize& model : request.models) {
      for (const Phase phase : {Phase::decode, Phase::prefill}) {
        const LlmTest test{phase, request.depth};
        if (add_case(llm_case(model, test))) llm_rows_.push_back({rows_.size() - 1, &model, request.context, test});
      }
    }
    if (!request.models.empty()) return;
    for (const EstimatedCase& benchmark : estimated_cases()) {
      add_case(benchmark);
      if (!benchmark.phase) other_rows_.emplace_back(rows_.size() - 1, &benchmark);
      if (benchmark.phase && has_cards)
        llm_rows_.push_back({rows_.size() - 1, &scoreboard_model(), kScoreboardContext, {*benchmark.phase}});
    }
  }

  void add_figures(std::size_t column, const Estimator& estimator) {
    const Column& owner = columns_[column];
    for (const LlmRow& row : llm_rows_)
      rows_[row.place].cells.filled[column] =
          llm_cell(estimator.llm(), owner.candidate->rig, *row.model, row.context, row.test);
    if (owner.card == nullptr) return;
    for (const auto& [place, benchmark] : other_rows_) {
      if (auto figure = estimator.figure(*benchmark, *owner.card))
        rows_[place].cells.filled[column].figure = std::move(figure);
    }
  }

  void add_results(std::size_t column) {
    std::map<std::size_t, std::vector<const Result*>> runs;  // By row.
    const results::ResultFile& file = *columns_[column].candidate->file;
    const DeviceInfo& device = *columns_[column].device;
    for (const Result& result : file.results) {
      // Ratios are to the first column, so that is where joint cases go.
      if (results::is_joint(result) ? &device != &file.devices.front() : !results::is_listed_under(result, device))
        continue;
      std::optional<std::size_t> place;
      if (const std::optional<LlamaBenchRun> run = llama_bench_run(result)) place = shared_place(result, *run, runs);
      if (!place) place = own_place(result);
      if (result.status == Status::ok) rows_[*place].headline = result.headline;
      runs[*place].push_back(&result);
    }
    for (auto& [place, its_runs] : runs) {
      Comparison::Cell& cell = rows_[place].cells.filled[column] = measured_cell(std::move(its_runs));
      if (const std::optional<LlamaBenchRun> run = llama_bench_run(*cell.result)) {
        cell.remark = settings_text(run->build);
        if (run->gpus > 1) cell.remark += fmt::format("{}cards={}", cell.remark.empty() ? "" : " ", run->gpus);
      }
    }
  }

  std::vector<Row> take_rows() {
    std::erase_if(rows_, [](const Row& row) { return row.cells.filled.empty(); });
    return std::move(rows_);
  }

 private:
  struct LlmRow {
    std::size_t place;
    const ModelSize* model;
    double context;
    LlmTest test;
  };

  bool add_case(const EstimatedCase& benchmark) {
    const std::size_t before = rows_.size();
    const std::string title =
        benchmark.title.empty() ? results::case_title(benchmark.workload, benchmark.params) : benchmark.title;
    place_for(results::identity_of(benchmark.workload, benchmark.params),
              {.name = benchmark.name, .title = title, .headline = benchmark.headline});
    return rows_.size() > before;
  }

  std::size_t own_place(const Result& result) {
    std::string identity = results::identity_of(result.workload, result.params);
    Row blank{.name = result.id, .title = results::case_title(result), .unverified = results::is_unverified(result)};
    // One version of a tool is not compared with another.
    if (const std::string version = results::condition_of(result, "version");
        !version.empty() && !result.params.has("version")) {
      identity += version;
      blank.name += ",version=" + version;
      blank.title += " version=" + version;
    }
    const Metric& quoted = rows_[place_for(identity, blank)].headline;
    // Rates of different kinds never share a row.
    if (result.status == Status::ok && !quoted.key.empty() && quoted != result.headline)
      identity += result.headline.key;
    return place_for(identity, blank);
  }

  // llama-bench's results are compared across builds, and with the cards' figures. Where one column has several
  // builds or backends for a test, the first takes that row, and each of the others has its own.
  std::optional<std::size_t> shared_place(const Result& result, const LlamaBenchRun& run,
                                          const std::map<std::size_t, std::vector<const Result*>>& taken) {
    const auto is_it = [&](const LlmRow& row) {
      return run.test && run.test->phase == row.test.phase && run.test->depth == row.test.depth &&
             run.test->tokens == row.test.tokens && run.weights == row.model->weights &&
             run.gpu_layers > row.model->layers &&
             is_result_of(*row.model, run.model, result.work.parameters.value_or(0));
    };
    const auto free_or_same = [&](std::size_t place) {
      const auto found = taken.find(place);
      return found == taken.end() ||
             (found->second[0]->id == result.id &&
              results::condition_of(*found->second[0], "version") == results::condition_of(result, "version"));
    };
    if (const auto row = std::ranges::find_if(llm_rows_, is_it); row != llm_rows_.end())
      return free_or_same(row->place) ? std::optional(row->place) : std::nullopt;
    const std::size_t place =
        place_for("any build of " + results::identity_of(result.workload, run.work),
                  {.name = result.id, .title = results::case_title(result.workload, run.work), .unverified = true});
    return free_or_same(place) ? std::optional(place) : std::nullopt;
  }

  std::size_t place_for(const std::string& identity, const Row& blank) {
    const auto [place, is_new] = places_.try_emplace(identity, rows_.size());
    if (is_new) rows_.push_back(blank);
    return place->second;
  }

  const std::vector<Column>& columns_;
  std::vector<Row> rows_;
  std::vector<LlmRow> llm_rows_;
  std::vector<std::pair<std::size_t, const EstimatedCase*>> other_rows_;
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
      const bool is_new = values[what].insert(value).second;
      if (columns.size() <= kMostColumns || (is_new && values[what].size() <= kMostColumns))
        mentions[what].push_back(fmt::format("{} ({})", value, column.name));
    }
  }
  for (const auto& [what, seen] : values) {
    if (seen.size() > 1) differences.push_back(fmt::format("The {} differs: {}.", what, io::joined(mentions[what])));
  }
  return differences;
}

// Another program's figures are its own, whichever API gpubench knew the card by.
bool ran_own_shaders(const Column& column) {
  if (column.device == nullptr || !column.device->capabilities.own_shaders) return false;
  return std::ranges::any_of(column.candidate->file->results, [&](const Result& result) {
    return results::is_listed_under(result, *column.device) && result.tool.empty();
  });
}

// Marks the columns that it is about.
std::string caution_on_apis(std::vector<Column>& columns) {
  constexpr std::size_t kMostListed = 4;
  std::vector<std::string> ours;
  std::set<std::string> others;
  std::string api;
  for (const Column& column : columns) {
    if (ran_own_shaders(column)) {
      ours.push_back(column.name);
      api = column.device->api();
    } else if (column.device == nullptr) {
      others.insert("the card table's are of other programs, on NVIDIA's cards mostly through CUDA");
    } else if (column.device->api().empty() || column.device->capabilities.own_shaders) {
      if (column.device->is_gpu()) others.insert("other figures are another program's");
    } else {
      others.insert(fmt::format("other runs went through {}, with the vendor's libraries", column.device->api()));
    }
  }
  if (ours.empty() || others.empty()) return "";
  for (Column& column : columns) column.api_differs = ran_own_shaders(column);
  return fmt::format(
      "The API differs: the figures of {} are of gpubench's own {} shaders, while {}. So this compares software as "
      "well as cards.",
      ours.size() > kMostListed ? io::counted(ours.size(), "run") : io::joined(ours), api,
      io::joined({others.begin(), others.end()}, ", and "));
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
  CardLookup names(table);
  const Rig rig = rig_named(names, name);
  if (rig.boards.size() > 1)
    return where([&](const Column& column) { return column.candidate->rig.has_same_boards(rig); });
  // "a100" prices whichever A100 is being compared.
  const std::vector<const Card*> cards = cards_matching(table, name);
  found = where([&](const Column& column) { return std::ranges::find(cards, column.card) != cards.end(); });
  const auto another_card = [&](const Column* column) { return column->card != found.front()->card; };
  if (std::ranges::any_of(found, another_card)) found.clear();
  return found;
}

// Of one GPU, or of a whole rig.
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
  if (column.candidate->rig.boards.size() > 1) outlay.watts = column.candidate->rig.watts();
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
  if (!file) return rig.name();
  return file->label.empty() ? stem_of(*this) : file->label;
}

Candidate load_candidate(const std::string& path) { return {.typed = path, .file = results::load_result_file(path)}; }

std::string Comparison::Column::device_name() const {
  if (device != nullptr) return results::team_name(results::devices_behind(*candidate->file, *device));
  return card != nullptr ? card->name : candidate->rig.name();
}

double Comparison::Column::memory_bytes() const {
  return device != nullptr ? static_cast<double>(device->memory_bytes)
                           : candidate->rig.memory_bytes() / gpus_per_board();
}

const Comparison::Cell& Comparison::Cells::operator[](std::size_t column) const {
  static const Cell blank;
  const auto found = filled.find(column);
  return found == filled.end() ? blank : found->second;
}

bool Comparison::has_common_ground() const {
  if (columns.size() < 2 || std::ranges::any_of(columns, [](const Column& c) { return c.device == nullptr; }))
    return true;
  return std::ranges::any_of(rows, [](const Row& row) { return row.cells.filled.size() > 1; });
}

Comparison compare(std::span<const Candidate> candidates, const CardTable& table, const ModelRequest& request) {
  Comparison comparison{.columns = columns_of(candidates, table)};
  RowBuilder builder(comparison.columns, request);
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
  comparison.api_caution = caution_on_apis(comparison.columns);
  if (!comparison.api_caution.empty())
    comparison.differences.insert(comparison.differences.begin(), comparison.api_caution);
  return comparison;
}

void set_price(Comparison& comparison, const CardTable& table, std::string_view assignment) {
  const auto [name, amount] = parse_price(assignment);
  const std::vector<Column*> columns = columns_named(comparison, table, name);
  // A rig costs what its cards do, once each has a price.
  CardLookup lookup(table);
  const std::vector<const Card*> cards =
      rig_named(lookup, name).boards.size() == 1 ? cards_matching(table, name) : std::vector<const Card*>{};
  bool in_a_rig = false;
  for (Column& column : comparison.columns) {
    const std::vector<Rig::Board>& boards = column.candidate->rig.boards;
    if (boards.size() < 2) continue;
    double sum = 0;
    for (const Rig::Board& board : boards) {
      const bool is_named = std::ranges::count(cards, board.card) > 0;
      if (is_named) column.board_prices[board.card] = amount.value;
      in_a_rig |= is_named;
      sum += column.board_prices.contains(board.card) ? column.board_prices.at(board.card) : HUGE_VAL;
    }
    if (!column.price && sum < HUGE_VAL) column.price = sum;
  }
  if (columns.empty() && !in_a_rig) {
    std::vector<std::string> names;
    for (const Column& column : comparison.columns) names.push_back(column.name);
    throw BadInput(fmt::format("--price: '{}' does not name one of the columns: {}", name, io::joined(names)));
  }
  for (Column* column : columns)
    column->price = amount.value * (std::ranges::count(cards, column->card) > 0 ? column->boards() : 1);
}

Economy economy_of(const Comparison& comparison, const Row& row, std::size_t column, std::optional<double> kwh_price) {
  const Comparison::Cell& cell = row.cells[column];
  const Column& owner = comparison.columns[column];
  Economy economy;
  if (!cell.figure) return economy;
  const double value = cell.figure->value;
  if (const std::optional<Figure>& first = row.cells[0].figure) {
    economy.ratio = results::is_better_lower(row.headline) ? first->value / value : value / first->value;
  }
  if (results::is_better_lower(row.headline)) return economy;

  const bool by_several = cell.result != nullptr && cell.result->conditions.has("gpus");  // As a tool used them.
  if (by_several && (owner.cards == 1 || owner.gpus_per_board() > 1 || cell.result->telemetry)) return economy;
  Outlay outlay = outlay_behind(comparison, owner, cell.result);
  if (by_several && outlay.watts) *outlay.watts *= owner.cards;  // The price is that of all already.
  for (std::optional<double>* share : {&outlay.watts, &outlay.price}) {
    if (*share && owner.card != nullptr) **share *= static_cast<double>(cell.gpus);
  }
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
