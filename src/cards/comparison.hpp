// Cards and measured devices side by side: a column for each, and a row for each case.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cards/estimates.hpp"
#include "results/result_file.hpp"

namespace gpubench::cards {

// A card of the table, a rig of them, or a result file.
struct Candidate {
  std::string typed;  // As it was on the command line.
  Rig rig;
  std::optional<results::ResultFile> file;

  std::string name() const;  // The rig's, or the file's label, or else its name without folder or extension.
};

Candidate load_candidate(const std::string& path);

// What --model, --context and --depth ask for.
struct ModelRequest {
  std::vector<ModelSize> models;
  double context = 0, depth = 0;
};

// Past this many columns a table has a line for each figure, and `history` is the better tool for result files.
inline constexpr std::size_t kMostColumns = 12;

// Points into its candidates and their card table, which must outlive it.
struct Comparison {
  struct Column {
    std::string name;
    const Candidate* candidate = nullptr;
    const DeviceInfo* device = nullptr;  // If measured.
    const Card* card = nullptr;          // Also for a measured device that is in the table, but not for several.
    int cards = 1;                       // That another tool used together.
    std::optional<double> price;         // Of the whole board, or rig.
    std::map<const Card*, double> board_prices;  // Of a rig, as they are given.
    bool api_differs = false;                    // It ran gpubench's own shaders, and another column did not.

    std::string device_name() const;
    double memory_bytes() const;  // 0 if not known.
    int gpus_per_board() const { return card != nullptr ? card->gpus_per_board : 1; }
    int boards() const { return (cards + gpus_per_board() - 1) / gpus_per_board(); }
  };
  struct Cell {
    std::optional<Figure> figure;
    const Result* result = nullptr;  // If the case was run, whatever came of it.
    std::string remark;              // Why a card has no figure, or which build of llama.cpp gave it.
    std::size_t gpus = 1;            // Of a board with several, how many an estimate uses.
  };
  // By column. Only those that say something are stored, so many files with their own cases cost no more than they
  // hold.
  struct Cells {
    std::map<std::size_t, Cell> filled;

    const Cell& operator[](std::size_t column) const;
  };
  struct Row {
    std::string name, title;
    bool unverified = false;
    Metric headline;
    Cells cells;
  };
  std::vector<Column> columns;
  std::vector<Row> rows;
  std::vector<std::string> differences;  // Between the set-ups of the measured columns.
  std::string api_caution;               // One of those, or "": some columns ran gpubench's own shaders.

  // False if it holds several columns, all measured, and no case is in two of them.
  bool has_common_ground() const;
};

// With models, cards have those rows in place of the usual ones.
Comparison compare(std::span<const Candidate> candidates, const CardTable& table, const ModelRequest& request = {});

// `assignment` is NAME=AMOUNT, where NAME is a column, a file or a card. Throws BadInput.
void set_price(Comparison& comparison, const CardTable& table, std::string_view assignment);

// What follows from a cell's figure. Boards with several GPUs share out their power and price.
struct Economy {
  std::optional<double> ratio;  // Of its speed to the first column's.
  std::optional<double> watts;
  bool watts_measured = false;  // If not, they are the datasheet's.
  std::optional<double> per_watt, per_price;
  std::optional<double> cost_per_million_tokens;  // Of electricity alone.
};

Economy economy_of(const Comparison& comparison, const Comparison::Row& row, std::size_t column,
                   std::optional<double> kwh_price);

}  // namespace gpubench::cards
