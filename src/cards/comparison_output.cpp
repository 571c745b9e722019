#include "cards/comparison_output.hpp"

#include <fmt/format.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <ranges>

#include "cards/advice.hpp"
#include "cards/comparison_screen.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::cards {
namespace {

using Cell = Comparison::Cell;
using Column = Comparison::Column;
using Row = Comparison::Row;

constexpr int kFitContext = 2048;

// Each built-in model's name, and what it needs in each of three mixtures, the widest first.
using ModelNeeds = std::vector<std::pair<std::string, std::vector<std::pair<std::string, double>>>>;

const ModelNeeds& builtin_needs() {
  static const ModelNeeds all = [] {
    ModelNeeds needs;
    for (ModelSize model : builtin_models()) {
      auto& mixtures = needs.emplace_back(model.name, ModelNeeds::value_type::second_type{}).second;
      for (const char* weights : {"fp16", "q8_0", "q4_0"}) {
        set_weights(model, weights);
        if (mixtures.empty() || mixtures.back().first != model.weights)
          mixtures.emplace_back(model.weights, memory_needed(model, kFitContext));
      }
    }
    return needs;
  }();
  return all;
}

std::vector<std::string> weights_that_fit(const ModelNeeds::value_type& model, const Column& column) {
  const std::vector<Rig::Board>& boards = column.candidate->rig.boards;
  double room = boards.empty() ? column.memory_bytes() : 0;
  for (const Rig::Board& board : boards)
    room += board.usable_bytes() * (boards.size() > 1 ? board.card->gpus_per_board : 1);
  std::vector<std::string> fitting;
  for (const auto& [weights, bytes] : model.second) {
    if (bytes <= room) fitting.push_back(weights);
  }
  return fitting;
}

// The columns that a format lists for a row: all of them, unless that would make a mass of blanks.
std::vector<std::size_t> listed_columns(const Comparison& comparison, const Row& row) {
  constexpr std::size_t kMostCells = 20000;
  std::vector<std::size_t> listed;
  if (comparison.columns.size() > kMostColumns && comparison.columns.size() * comparison.rows.size() > kMostCells) {
    for (const auto& [column, cell] : row.cells.filled) listed.push_back(column);
  } else {
    for (std::size_t column = 0; column < comparison.columns.size(); ++column) listed.push_back(column);
  }
  return listed;
}

std::string_view basis_of(const Cell& cell) {
  if (cell.figure) return name_of(cell.figure->basis);
  return cell.result != nullptr ? results::name_of(cell.result->status) : "";
}

// "" for the figure of one device.
std::string makers_of(const Column& column, const Cell& cell) {
  return cell.figure && cell.result != nullptr ? results::whose_figure(*column.candidate->file, *cell.result) : "";
}

// Where a figure comes from, or what is the matter with it.
std::string remarks_of(const Cell& cell) {
  if (cell.result == nullptr && !cell.figure) return cell.remark;
  if (cell.result == nullptr)
    return cell.figure->origin + (cell.figure->warning.empty() ? "" : "; " + cell.figure->warning);
  if (!cell.figure) return cell.result->reason;
  std::vector<std::string> notes = texts_of(cell.result->warnings);
  if (!cell.remark.empty()) notes.push_back(cell.remark);
  if (std::string conditions = results::further_conditions(*cell.result); !conditions.empty())
    notes.push_back(std::move(conditions));
  return io::joined(notes, "; ");
}

std::string note_of(const Column& column, const Cell& cell) {
  std::vector<std::string> parts = {makers_of(column, cell), remarks_of(cell)};
  if (!parts[0].empty())
    parts[0] += fmt::format(" ({})", results::team_name(results::team_of(*column.candidate->file, *cell.result)));
  if (column.api_differs && cell.figure && cell.result->tool.empty())
    parts.push_back(fmt::format("by gpubench's own {} shaders", column.device->api()));
  std::erase(parts, "");
  return io::joined(parts, "; ");
}

void put(io::Json& object, const char* key, std::optional<double> value) {
  if (value) object[key] = *value;
}

io::Json cell_json(const Column& column, const Cell& cell, const Economy& economy) {
  io::Json json = io::Json::object();
  json["name"] = column.name;
  json["value"] = cell.figure ? io::Json(cell.figure->value) : io::Json();
  json["low"] = cell.figure ? io::Json(cell.figure->low) : io::Json();
  json["high"] = cell.figure ? io::Json(cell.figure->high) : io::Json();
  json["basis"] = cell.figure ? io::Json(basis_of(cell)) : io::Json();
  if (cell.result != nullptr) json["status"] = results::name_of(cell.result->status);
  put(json, "ratio", economy.ratio);
  put(json, "watts", economy.watts);
  if (economy.watts) json["watts_basis"] = economy.watts_measured ? "measured" : "datasheet";
  put(json, "per_watt", economy.per_watt);
  put(json, "per_price", economy.per_price);
  put(json, "cost_per_million_tokens", economy.cost_per_million_tokens);
  if (std::string note = note_of(column, cell); !note.empty()) json["note"] = std::move(note);
  return json;
}

io::Json column_json(const Column& column) {
  io::Json json{{"name", column.name}, {"device", column.device_name()}};
  if (column.card != nullptr) json["card"] = column.card->id;
  if (column.device != nullptr && !column.device->api().empty()) json["api"] = column.device->api();
  put(json, "price", column.price);
  if (column.memory_bytes() == 0) return json;
  json["memory_bytes"] = io::json_number(column.memory_bytes());
  for (const auto& model : builtin_needs()) json["models_that_fit"][model.first] = weights_that_fit(model, column);
  return json;
}

std::string as_json(const Comparison& comparison, std::optional<double> kwh_price) {
  io::Json json{{"differences", comparison.differences}, {"columns", io::Json::array()}, {"rows", io::Json::array()}};
  for (const Column& column : comparison.columns) json["columns"].push_back(column_json(column));
  io::Json& rows = json["rows"];
  for (const Row& row : comparison.rows) {
    io::Json& entry =
        rows.emplace_back(io::Json{{"case", row.name},
                                   {"title", row.title},
                                   {"unit", row.headline.unit},
                                   {"better", row.headline.better == Better::lower ? "lower" : "higher"}});
    for (const std::size_t i : listed_columns(comparison, row)) {
      entry["cells"].push_back(
          cell_json(comparison.columns[i], row.cells[i], economy_of(comparison, row, i, kwh_price)));
    }
  }
  return io::json_text(json);
}

// One line for each cell, as a spreadsheet wants them.
std::string as_csv(const Comparison& comparison, std::optional<double> kwh_price) {
  results::Table table;
  for (const char* title : {"case", "unit", "name", "value", "low", "high", "basis", "ratio", "watts", "per_watt",
                            "per_price", "cost_per_million_tokens", "note"}) {
    table.columns.push_back({title});
  }
  const auto text = [](std::optional<double> value) { return value ? fmt::format("{:.6g}", *value) : ""; };
  for (const Row& row : comparison.rows) {
    for (const std::size_t i : listed_columns(comparison, row)) {
      const Cell& cell = row.cells[i];
      const auto part = [&](double Figure::*member) { return cell.figure ? text(*cell.figure.*member) : ""; };
      const Economy economy = economy_of(comparison, row, i, kwh_price);
      table.rows.push_back(
          {.cells = {row.name, row.headline.unit, comparison.columns[i].name, part(&Figure::value), part(&Figure::low),
                     part(&Figure::high), std::string(basis_of(cell)), text(economy.ratio), text(economy.watts),
                     text(economy.per_watt), text(economy.per_price), text(economy.cost_per_million_tokens),
                     note_of(comparison.columns[i], cell)}});
    }
  }
  return to_csv(table);
}

// A table with a column for each of the comparison's, to which a line is added only if it says something.
class Sheet {
 public:
  Sheet(const Comparison& comparison, std::vector<results::Table::Column> leading)
      : columns_(comparison.columns.size()) {
    table.columns = std::move(leading);
    for (const Column& column : comparison.columns) table.columns.push_back({column.name, results::Align::right});
  }

  void add(std::vector<std::string> cells, const std::function<std::string(std::size_t)>& text_for) {
    bool says_something = false;
    for (std::size_t i = 0; i < columns_; ++i) {
      std::string text = text_for(i);
      says_something |= !text.empty();
      cells.push_back(text.empty() ? "-" : std::move(text));
    }
    if (says_something) table.rows.push_back({.cells = std::move(cells)});
  }

  results::Table table;

 private:
  std::size_t columns_;
};

results::Table facts_table(const Comparison& comparison) {
  Sheet sheet(comparison, {{""}});
  const auto add = [&](const char* title, const std::function<std::string(const Column&)>& text_for) {
    sheet.add({title}, [&](std::size_t i) { return text_for(comparison.columns[i]); });
  };
  add("Device", [](const Column& c) { return c.device_name(); });
  add("Runnable here",
      [](const Column& c) { return c.device == nullptr && c.card != nullptr && !is_runnable(*c.card) ? "no" : ""; });
  add("GPUs on the board",
      [](const Column& c) { return c.gpus_per_board() > 1 ? std::to_string(c.gpus_per_board()) : ""; });
  add("Memory", [](const Column& c) { return c.memory_bytes() > 0 ? io::human_bytes(c.memory_bytes()) : ""; });
  add("Board power", [](const Column& c) {
    return c.card != nullptr && c.card->tdp_w > 0 ? fmt::format("{:g} W", c.card->tdp_w) : "";
  });
  add("Board price", [](const Column& c) { return c.price ? fmt::format("{}", *c.price) : ""; });
  return sheet.table;
}

void add_case(Sheet& sheet, const Comparison& comparison, const Row& row, std::optional<double> kwh_price) {
  std::vector<Economy> economies;
  for (std::size_t i = 0; i < comparison.columns.size(); ++i)
    economies.push_back(economy_of(comparison, row, i, kwh_price));
  sheet.add({row.title, row.headline.unit}, [&](std::size_t i) {
    const Cell& cell = row.cells[i];
    return cell.figure              ? fmt::format("{} {}", results::rate_text(cell.figure->value), basis_of(cell))
           : cell.result != nullptr ? std::string(basis_of(cell))
                                    : cell.remark;
  });
  sheet.add({"", "figure of"}, [&](std::size_t i) { return makers_of(comparison.columns[i], row.cells[i]); });
  sheet.add({"", "range"}, [&](std::size_t i) {
    const std::optional<Figure>& figure = row.cells[i].figure;
    const bool wanted = figure && figure->is_estimate();
    return wanted ? fmt::format("{} to {}", results::rate_text(figure->low), results::rate_text(figure->high)) : "";
  });
  if (std::ranges::count_if(economies, [](const Economy& economy) { return economy.ratio.has_value(); }) > 1) {
    sheet.add({"", "speed ratio"},
              [&](std::size_t i) { return economies[i].ratio ? results::rate_text(*economies[i].ratio) + "x" : ""; });
  }
  sheet.add({"", "per watt"}, [&](std::size_t i) {
    return economies[i].per_watt
               ? results::rate_text(*economies[i].per_watt) + (economies[i].watts_measured ? " (metered)" : "")
               : "";
  });
  const auto add = [&](const char* title, std::optional<double> Economy::*member) {
    sheet.add({"", title},
              [&](std::size_t i) { return economies[i].*member ? results::rate_text(*(economies[i].*member)) : ""; });
  };
  add("per unit of price", &Economy::per_price);
  add("cost per 1M tokens", &Economy::cost_per_million_tokens);
}

results::Table models_table(const Comparison& comparison) {
  Sheet sheet(comparison, {{"Models that fit"}});
  for (const auto& model : builtin_needs()) {
    sheet.add({model.first}, [&](std::size_t i) -> std::string {
      const double memory = comparison.columns[i].memory_bytes();
      if (memory == 0) return "";
      const std::vector<std::string> weights = weights_that_fit(model, comparison.columns[i]);
      return weights.empty() ? "no" : "up to " + weights.front();
    });
  }
  return sheet.table;
}

// Columns with the same note share its mention.
std::string notes_of(const Comparison& comparison, const Row& row) {
  std::vector<std::pair<std::string, std::vector<std::string>>> notes;
  for (std::size_t i = 0; i < comparison.columns.size(); ++i) {
    std::string note = note_of(comparison.columns[i], row.cells[i]);
    if (note.empty() || basis_of(row.cells[i]).empty()) continue;
    note = fmt::format("{}: {}", basis_of(row.cells[i]), note);
    auto known = std::ranges::find(notes, note, &decltype(notes)::value_type::first);
    if (known == notes.end()) known = notes.insert(known, {note, {}});
    known->second.push_back(comparison.columns[i].name);
  }
  std::vector<std::string> sentences;
  for (const auto& [note, names] : notes) sentences.push_back(fmt::format("{} {}.", io::joined(names), note));
  return io::joined(sentences, " ");
}

std::string as_tables(const Comparison& comparison, std::string_view format, std::optional<double> kwh_price) {
  const std::string_view gap = format == "markdown" ? "" : "\n";
  std::string text;
  for (const std::string& difference : comparison.differences) text += results::render_line(difference, format);
  if (!text.empty()) text += gap;

  Sheet cases(comparison, {{"Case"}, {""}});
  results::Table notes{.columns = {{"Case"}, {"Sources and warnings"}}};
  bool has_teams = false;
  for (const Row& row : comparison.rows) {
    has_teams |= std::ranges::any_of(std::views::values(row.cells.filled), [](const Cell& cell) {
      return cell.figure && cell.result != nullptr && results::is_team_rate(*cell.result);
    });
    add_case(cases, comparison, row, kwh_price);
    if (std::string note = notes_of(comparison, row); !note.empty()) notes.rows.push_back({.cells = {row.title, note}});
  }
  for (const results::Table& table :
       {facts_table(comparison), std::move(cases.table), models_table(comparison), std::move(notes)}) {
    if (!table.rows.empty()) text.append(results::render(table, format)).append(gap);
  }
  return text +
         results::render_line(
             fmt::format("Rates are for one GPU{}, and ratios are to the first column. Watts are the datasheet's "
                         "unless metered.{} A model fits with {} tokens of context.",
                         has_teams ? " unless marked together, or of a rig" : "",
                         kwh_price ? " The cost of tokens is electricity alone." : "", kFitContext),
             format);
}

}  // namespace

std::string format_comparison(const Comparison& comparison, std::string_view format, std::optional<double> kwh_price,
                              bool verbose) {
  if (format == "json") return as_json(comparison, kwh_price);
  if (format == "csv") return as_csv(comparison, kwh_price);
  const bool in_full = verbose && comparison.columns.size() <= kMostColumns;
  return in_full ? as_tables(comparison, format, kwh_price) : comparison_screen(comparison, format, kwh_price);
}

}  // namespace gpubench::cards
