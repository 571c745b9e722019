#include "cards/comparison_screen.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/table.hpp"
#include "results/teams.hpp"

namespace gpubench::cards {
namespace {

constexpr std::size_t kMostNamed = 3;  // Of those that a note is about.

// A card is headed as it was typed, where that is shorter.
std::string heading_of(const Comparison::Column& column) {
  const Candidate& from = *column.candidate;
  if (from.file || column.name != from.name()) return column.name;
  const std::string name = from.rig.short_name();
  return from.typed.size() < name.size() ? from.typed : name;
}

std::string some_of(const std::vector<std::string>& names) {
  if (names.size() <= kMostNamed) return io::joined(names);
  return fmt::format("{} and {} more", io::joined({names.begin(), names.begin() + kMostNamed - 1}),
                     names.size() - kMostNamed + 1);
}

class ComparisonScreen {
 public:
  ComparisonScreen(const Comparison& comparison, std::optional<double> kwh_price)
      : comparison_(comparison), kwh_price_(kwh_price) {}

  results::Table side_by_side() {
    const std::vector<Comparison::Column>& columns = comparison_.columns;
    const bool has_files = std::ranges::any_of(columns, [](const auto& it) { return it.device != nullptr; });
    table_ = {.columns = {{""}}, .width = has_files ? results::kLineWidth : results::kScreenWidth};
    for (const Comparison::Column& column : columns)
      table_.columns.push_back({heading_of(column), results::Align::right});
    for (const Comparison::Row& row : comparison_.rows) {
      add(title_of(row), [&](std::size_t i) {
        const std::string text = cell_text(row, i), ratio = has_files || columns.size() <= 3 ? ratio_text(row, i) : "";
        return ratio.empty() ? text : fmt::format("{} ({})", text, ratio);
      });
      if (!has_files && !metric::counts_tokens(row.headline)) continue;
      add_derived("  per 100 spent", row, &Economy::per_price, 100);
      add_derived("  electricity for 1M", row, &Economy::cost_per_million_tokens, 1);
    }
    add("Card", [&](std::size_t i) {
      const Comparison::Column& column = columns[i];
      if (column.device == nullptr || !column.device->is_gpu()) return std::string();
      const std::string name = column.card != nullptr ? column.card->id : column.device_name();
      return column.boards() > 1 ? fmt::format("{}x {}", column.boards(), name) : name;
    });
    add("Memory, GiB", [&](std::size_t i) {
      const int gpus = columns[i].gpus_per_board();
      const double gib = columns[i].memory_bytes() / (1 << 30);
      return gib > 0 ? fmt::format("{}{:.0f}", gpus > 1 ? fmt::format("{}x", gpus) : "", gib) : "";
    });
    add("Rated power, W", [&](std::size_t i) {
      const double watts = columns[i].card != nullptr ? columns[i].card->tdp_w * columns[i].boards()
                                                      : columns[i].candidate->rig.watts().value_or(0);
      return watts > 0 ? fmt::format("{:g}", watts) : "";
    });
    add("Price", [&](std::size_t i) { return columns[i].price ? fmt::format("{}", *columns[i].price) : ""; });
    return table_;
  }

  results::Table line_by_line() {
    results::Table table{
        .columns = {{"Case"}, {"Column"}, {"Rate", results::Align::right}, {"Ratio", results::Align::right}}};
    for (const Comparison::Row& row : comparison_.rows) {
      for (const auto& [i, cell] : row.cells.filled) {
        table.rows.push_back({.cells = {i == row.cells.filled.begin()->first ? title_of(row) : "",
                                        comparison_.columns[i].name, cell_text(row, i), ratio_text(row, i)}});
      }
    }
    results::drop_empty_columns(table);
    return table;
  }

  // Once a table has been made.
  std::vector<std::string> notes() const {
    std::vector<std::string> lines;
    for (const auto& [text, about] : notes_) {
      const bool everywhere = about.cases.size() == comparison_.rows.size();
      lines.push_back(fmt::format("{}{}: {}.", some_of(about.columns),
                                  everywhere ? "" : fmt::format(" ({})", some_of(about.cases)), text));
    }
    lines.insert(lines.end(), comparison_.differences.begin(), comparison_.differences.end());
    std::vector<std::string> marks;
    if (!measured_.empty()) marks.push_back(fmt::format("your files give {}", some_of(measured_)));
    if (bases_.contains(Basis::published))
      marks.emplace_back(measured_.empty() ? "plain figures are published" : "other plain figures are published");
    if (bases_.contains(Basis::estimated)) marks.emplace_back("~ is estimated");
    if (bases_.contains(Basis::rough)) marks.emplace_back("rough has experts in host memory");
    if (has_ratios_) marks.emplace_back("ratios are of speed, to the first column");
    if (!marks.empty())
      lines.push_back(
          fmt::format("Key: {}. --verbose adds ranges, rates per watt and sources.", io::joined(marks, "; ")));
    return lines;
  }

 private:
  struct About {
    std::vector<std::string> columns, cases;
  };

  static std::string title_of(const Comparison::Row& row) {
    return row.headline.unit.empty() ? row.title : fmt::format("{}, {}", row.title, row.headline.unit);
  }

  // Callers go through the rows in order, but come back to the columns.
  void note(const std::string& text, const Comparison::Row& row, std::size_t column) {
    if (text.empty()) return;
    About& about = notes_[text];
    if (noted_.emplace(text, column).second) about.columns.push_back(heading_of(comparison_.columns[column]));
    if (about.cases.empty() || about.cases.back() != row.title) about.cases.push_back(row.title);
  }

  std::string cell_text(const Comparison::Row& row, std::size_t column) {
    const Comparison::Cell& cell = row.cells[column];
    if (!cell.figure && cell.result == nullptr) return cell.remark;
    if (!cell.figure) {
      note(cell.result->reason, row, column);
      return std::string(results::name_of(cell.result->status));
    }
    const Basis basis = cell.figure->basis;
    bases_.insert(basis);
    note(cell.figure->warning, row, column);
    if (cell.result != nullptr) {
      if (noted_.emplace("", column).second) measured_.push_back(comparison_.columns[column].name);
      note(cell.remark, row, column);
      note(results::whose_figure(*comparison_.columns[column].candidate->file, *cell.result), row, column);
      for (const Warning& warning : cell.result->warnings) note(warning.text, row, column);
    }
    const bool is_marked = basis == Basis::rough || basis == Basis::unverified;
    return is_marked ? fmt::format("{} {}", figure_text(*cell.figure), name_of(basis)) : figure_text(*cell.figure);
  }

  std::string ratio_text(const Comparison::Row& row, std::size_t column) {
    const std::optional<double> ratio =
        column > 0 ? economy_of(comparison_, row, column, std::nullopt).ratio : std::nullopt;
    if (!ratio) return "";
    has_ratios_ = true;
    const bool rough = row.cells[0].figure->is_estimate() || row.cells[column].figure->is_estimate();
    return (rough ? rounded_rate(*ratio) : results::rate_text(*ratio)) + "x";
  }

  // Only if it says something.
  void add(const std::string& title, const std::function<std::string(std::size_t)>& text_for) {
    results::Table::Row row{.cells = {title}};
    for (std::size_t i = 0; i < comparison_.columns.size(); ++i) row.cells.push_back(text_for(i));
    if (std::ranges::count(row.cells, "") == std::ssize(comparison_.columns)) return;
    std::ranges::replace(row.cells, std::string(), std::string("-"));
    table_.rows.push_back(std::move(row));
  }

  void add_derived(const char* title, const Comparison::Row& row, std::optional<double> Economy::*member,
                   double scale) {
    add(title, [&](std::size_t i) {
      const std::optional<double> value = economy_of(comparison_, row, i, kwh_price_).*member;
      return value ? rounded_rate(scale * *value) : "";
    });
  }

  const Comparison& comparison_;
  std::optional<double> kwh_price_;
  results::Table table_;
  std::map<std::string, About> notes_;
  std::set<std::pair<std::string, std::size_t>> noted_;
  std::vector<std::string> measured_;
  std::set<Basis> bases_;
  bool has_ratios_ = false;
};

}  // namespace

std::string comparison_screen(const Comparison& comparison, std::string_view format, std::optional<double> kwh_price) {
  ComparisonScreen screen(comparison, kwh_price);
  std::string text =
      results::render(comparison.columns.size() > kMostColumns ? screen.line_by_line() : screen.side_by_side(), format);
  if (format != "markdown") text += '\n';
  for (const std::string& note : screen.notes()) text += results::render_line(note, format, results::kScreenWidth);
  return text;
}

}  // namespace gpubench::cards
