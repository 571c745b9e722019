// Rows of text, shown aligned, as CSV or as Markdown. Cells hold plain text: each renderer escapes it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::results {

enum class Align : std::uint8_t { left, right };

inline constexpr std::size_t kLineWidth = 120, kScreenWidth = 80;

struct Table {
  struct Column {
    std::string title;
    Align align = Align::left;
  };
  struct Row {
    std::vector<std::string> cells;  // Missing ones are empty.
    std::vector<std::string> notes;  // Wrapped below the row in aligned text; a last column elsewhere.
  };
  std::vector<Column> columns;
  std::vector<Row> rows;
  std::size_t width = kLineWidth;
};

void drop_empty_columns(Table& table);
// Drops the columns with each of these titles in turn, until no line has to wrap.
void drop_columns_to_fit(Table& table, std::initializer_list<std::string_view> titles);

// Takes each note that several rows have out of the tables, and leaves its number in a last column. Returns the lines
// "[1] text", and "Note: text" for a note of every row.
std::vector<std::string> take_repeated_notes(std::span<Table* const> tables);

// Columns that are aligned left wrap at spaces, the widest first, so that lines fit its width where they can.
std::string to_aligned_text(const Table& table);
std::string to_csv(const Table& table);
std::string to_markdown(const Table& table);

// By the value of --format: "csv", "markdown", or else aligned text.
std::string render(const Table& table, std::string_view format);
// A paragraph to go above or below a table in that format: wrapped or escaped, and nothing in CSV.
std::string render_line(std::string_view text, std::string_view format, std::size_t width = kLineWidth);

}  // namespace gpubench::results
