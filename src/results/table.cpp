#include "results/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "io/text.hpp"

namespace gpubench::results {
namespace {

constexpr std::size_t kNarrowestWrap = 24;
constexpr std::string_view kGap = "  ";

using Cells = std::vector<std::string>;

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

// A word that is longer than `room` keeps its length.
Cells wrapped(std::string_view text, std::size_t room) {
  Cells lines;
  while (width_of(text) > room) {
    std::size_t space = text.rfind(' ', room);
    if (space == std::string_view::npos) space = text.find(' ');
    if (space == std::string_view::npos) break;
    lines.emplace_back(text.substr(0, space));
    text.remove_prefix(space + 1);
  }
  lines.emplace_back(text);
  return lines;
}

// The titles and then each row, escaped. With `notes_title`, notes become a column if there are any.
std::vector<Cells> grid_of(const Table& table, std::string (*escape)(std::string_view), std::string_view notes_title) {
  const bool with_notes =
      !notes_title.empty() && std::ranges::any_of(table.rows, [](const Table::Row& row) { return !row.notes.empty(); });
  std::vector<Cells> grid(1);
  for (const Table::Column& column : table.columns) grid[0].push_back(escape(column.title));
  if (with_notes) grid[0].emplace_back(notes_title);
  for (const Table::Row& row : table.rows) {
    Cells& cells = grid.emplace_back();
    for (const std::string& cell : row.cells) cells.push_back(escape(cell));
    cells.resize(table.columns.size());
    if (with_notes) cells.push_back(escape(io::joined(row.notes, "; ")));
  }
  return grid;
}

std::vector<std::size_t> column_widths(const Table& table, const std::vector<Cells>& grid) {
  std::vector<std::size_t> widths(table.columns.size()), least(widths.size(), kNarrowestWrap);
  std::size_t total = 0;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    for (const Cells& cells : grid) {
      widths[i] = std::max(widths[i], width_of(cells[i]));
      if (cells[i].size() <= least[i]) continue;
      for (const std::string& word : io::split(cells[i], ' ')) least[i] = std::max(least[i], width_of(word));
    }
    if (table.columns[i].align == Align::right) least[i] = widths[i];
    total += widths[i] + (i > 0 ? kGap.size() : 0);
  }
  for (; total > table.width; --total) {
    std::size_t* widest = nullptr;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] > least[i] && (widest == nullptr || widths[i] > *widest)) widest = &widths[i];
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

std::string aligned_row(const Table& table, const Cells& cells, const std::vector<std::size_t>& widths) {
  Cells lines;
  std::size_t start = 0;
  for (std::size_t i = 0; i < cells.size(); start += widths[i++] + kGap.size()) {
    const Cells pieces = wrapped(cells[i], widths[i]);
    lines.resize(std::max(lines.size(), pieces.size()));
    for (std::size_t line = 0; line < pieces.size() && !cells[i].empty(); ++line) {
      const std::size_t indent = table.columns[i].align == Align::right ? widths[i] - width_of(pieces[line]) : 0;
      lines[line].append(start + indent - width_of(lines[line]), ' ').append(pieces[line]);
    }
  }
  return io::joined(lines, "\n") + '\n';
}

void drop_columns(Table& table, const auto& is_dropped) {
  for (Table::Row& row : table.rows) row.cells.resize(table.columns.size());
  for (auto i = std::ssize(table.columns); i-- > 0;) {
    if (!is_dropped(i)) continue;
    table.columns.erase(table.columns.begin() + i);
    for (Table::Row& row : table.rows) row.cells.erase(row.cells.begin() + i);
  }
}

std::size_t unwrapped_width(const Table& table) {
  const std::vector<std::size_t> widths =
      column_widths({.columns = table.columns, .width = SIZE_MAX}, grid_of(table, io::printable, ""));
  return std::accumulate(widths.begin(), widths.end(), kGap.size() * (widths.size() - 1));
}

}  // namespace

void drop_empty_columns(Table& table) {
  drop_columns(table, [&](std::size_t i) {
    return std::ranges::all_of(table.rows, [&](const Table::Row& row) { return row.cells[i].empty(); });
  });
}

void drop_columns_to_fit(Table& table, std::initializer_list<std::string_view> titles) {
  for (const std::string_view title : titles) {
    if (unwrapped_width(table) <= table.width) return;
    drop_columns(table, [&](std::size_t i) { return table.columns[i].title == title; });
  }
}

std::vector<std::string> take_repeated_notes(std::span<Table* const> tables) {
  std::map<std::string, std::size_t> counts, numbers;
  std::size_t rows = 0;
  for (const Table* table : tables) {
    rows += table->rows.size();
    for (const Table::Row& row : table->rows) {
      for (const std::string& note : std::set(row.notes.begin(), row.notes.end())) ++counts[note];
    }
  }
  Cells common, numbered;
  for (Table* table : tables) {
    table->columns.emplace_back();
    for (Table::Row& row : table->rows) {
      std::set<std::size_t> marks;
      for (const std::string& note : row.notes) {
        if (counts[note] == 1) continue;
        const bool is_common = counts[note] == rows;
        const auto [number, is_new] = numbers.try_emplace(note, numbered.size() + 1);
        if (!is_common) marks.insert(number->second);
        if (is_new && is_common) common.push_back("Note: " + note);
        if (is_new && !is_common) numbered.push_back(fmt::format("[{}] {}", number->second, note));
      }
      std::erase_if(row.notes, [&](const std::string& note) { return counts[note] > 1; });
      row.cells.resize(table->columns.size());
      if (!marks.empty()) row.cells.back() = fmt::format("[{}]", fmt::join(marks, ","));
    }
    if (std::ranges::all_of(table->rows, [](const Table::Row& row) { return row.cells.back().empty(); }))
      drop_columns(*table, [last = table->columns.size() - 1](std::size_t i) { return i == last; });
  }
  numbered.insert(numbered.end(), common.begin(), common.end());
  return numbered;
}

std::string to_aligned_text(const Table& table) {
  const std::vector<Cells> grid = grid_of(table, io::printable, "");
  const std::vector<std::size_t> widths = column_widths(table, grid);
  const bool has_titles = std::ranges::any_of(grid[0], [](const std::string& title) { return !title.empty(); });
  std::string text = has_titles ? aligned_row(table, grid[0], widths) : "";
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    text += aligned_row(table, grid[row + 1], widths);
    for (const std::string& note : table.rows[row].notes) {
      for (const std::string& line : wrapped(io::printable(note), table.width - 4))
        text.append("    ").append(line) += '\n';
    }
  }
  return text;
}

std::string to_csv(const Table& table) {
  std::string text;
  for (const Cells& cells : grid_of(table, io::csv_field, "notes")) text += io::joined(cells, ",") + '\n';
  return text;
}

std::string to_markdown(const Table& table) {
  std::vector<Cells> grid = grid_of(table, io::markdown_escaped, "Notes");
  Cells rule(grid[0].size(), "---");
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].align == Align::right) rule[i] = "---:";
  }
  grid.insert(grid.begin() + 1, rule);
  std::string text;
  for (const Cells& cells : grid) text += "| " + io::joined(cells, " | ") + " |\n";
  return text;
}

std::string render(const Table& table, std::string_view format) {
  if (format == "csv") return to_csv(table);
  return format == "markdown" ? to_markdown(table) + '\n' : to_aligned_text(table);
}

std::string render_line(std::string_view text, std::string_view format, std::size_t width) {
  if (format == "csv") return "";
  return format == "markdown" ? io::markdown_escaped(text) + "\n\n"
                              : io::joined(wrapped(io::printable(text), width), "\n") + '\n';
}

}  // namespace gpubench::results
