#include "results/table.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace gpubench {
namespace {

constexpr std::size_t kLineWidth = 120;
constexpr std::size_t kNarrowestWrap = 40;

using Cells = std::vector<std::string>;

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

// For text that starts at column `indent`, where its further lines start too.
std::string wrapped(std::string_view text, std::size_t indent) {
  const std::size_t room = std::max(kLineWidth - std::min(indent, kLineWidth), kNarrowestWrap);
  std::string lines;
  while (text.size() > room) {
    std::size_t space = text.rfind(' ', room);
    if (space == std::string_view::npos) space = text.find(' ');
    if (space == std::string_view::npos) break;
    lines.append(text.substr(0, space)).append("\n").append(indent, ' ');
    text.remove_prefix(space + 1);
  }
  return lines.append(text);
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
    if (with_notes) cells.push_back(escape(joined(row.notes, "; ")));
  }
  return grid;
}

std::string aligned_line(const Table& table, const Cells& cells, const std::vector<std::size_t>& widths) {
  std::string line;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::string padding(widths[i] - width_of(cells[i]), ' ');
    if (table.columns[i].align == Align::right) {
      line += padding + cells[i];
    } else {
      line += i + 1 == cells.size() ? wrapped(cells[i], width_of(line)) : cells[i] + padding;
    }
    line += "  ";
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line += '\n';
}

}  // namespace

std::string to_aligned_text(const Table& table) {
  const std::vector<Cells> grid = grid_of(table, printable, "");
  std::vector<std::size_t> widths(table.columns.size());
  for (const Cells& cells : grid) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], width_of(cells[i]));
  }
  const bool has_titles = std::ranges::any_of(grid[0], [](const std::string& title) { return !title.empty(); });
  std::string text = has_titles ? aligned_line(table, grid[0], widths) : "";
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    text += aligned_line(table, grid[row + 1], widths);
    for (const std::string& note : table.rows[row].notes) text += "    " + wrapped(printable(note), 4) + '\n';
  }
  return text;
}

std::string to_csv(const Table& table) {
  std::string text;
  for (const Cells& cells : grid_of(table, csv_field, "notes")) text += joined(cells, ",") + '\n';
  return text;
}

std::string to_markdown(const Table& table) {
  std::vector<Cells> grid = grid_of(table, markdown_escaped, "Notes");
  Cells rule(grid[0].size(), "---");
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (table.columns[i].align == Align::right) rule[i] = "---:";
  }
  grid.insert(grid.begin() + 1, rule);
  std::string text;
  for (const Cells& cells : grid) text += "| " + joined(cells, " | ") + " |\n";
  return text;
}

std::string render(const Table& table, std::string_view format) {
  if (format == "csv") return to_csv(table);
  return format == "markdown" ? to_markdown(table) + '\n' : to_aligned_text(table);
}

std::string render_line(std::string_view text, std::string_view format) {
  if (format == "csv") return "";
  return format == "markdown" ? markdown_escaped(text) + "\n\n" : wrapped(printable(text), 0) + '\n';
}

}  // namespace gpubench
