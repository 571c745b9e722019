#include "tools/llama_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <deque>

#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "tools/llama_log.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {
namespace {

Record record_of(const Words& names, const Words& cells) {
  Record row;
  for (std::size_t i = 0; i < names.size(); ++i) row.fields[names[i]] = cells[i];
  return row;
}

// ---- CSV and SQL ----

Words quoted_cells(std::string_view line, char separator, char quote) {
  Words cells(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == quote) {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  if (quoted) return {};
  for (std::string& cell : cells) cell = std::string(io::trimmed(cell));
  return cells;
}

// A spreadsheet may have changed the decimal mark or lost it, so the rate is checked against the time.
void check_rate(Record& row) {
  const std::string cell = row.text("avg_ts");
  const double generated = row.number("n_gen").value_or(0), seconds = row.number("avg_ns").value_or(0) / 1e9;
  const double tokens = generated + (has(row.text("test"), "@") ? 0 : row.number("n_prompt").value_or(0));
  const bool can_check = tokens > 0 && seconds > 0;
  if (can_check && !figure_in(cell)) std::ranges::replace(row.fields["avg_ts"], ',', '.');
  const std::optional<double> rate = row.number("avg_ts");
  if (!rate && cell.find_first_of("0123456789") != kNowhere)
    throw BadInput(fmt::format("avg_ts '{:.30}' is not one number", cell));
  // avg_ts is a mean of rates, which one slow repetition leaves well above the rate of the mean time.
  if (rate && can_check && (*rate < 0.5 * tokens / seconds || *rate > 50 * tokens / seconds)) {
    throw BadInput(
        fmt::format("avg_ts '{:.30}' disagrees with avg_ns, which gives {:.5g} tokens/s; a spreadsheet may "
                    "have changed its decimal mark",
                    cell, tokens / seconds));
  }
}

void add_saved_row(Records& records, const Words& names, const Words& cells) {
  if (names.empty() || cells.size() != names.size()) {
    records.cut_off = true;
    return;
  }
  Record row = record_of(names, cells);
  if (row.has("model_type") && row.text("model_type").empty()) return;  // A spreadsheet's total or mean.
  check_rate(row);
  records.add(std::move(row));
}

void add_csv_and_sql(Records& records, const Output& run) {
  Words names;
  char separator = ',';
  for (const std::string_view line : run.lines()) {
    if (line.starts_with("INSERT INTO")) {
      const std::string_view values = after(line, "VALUES (");
      add_saved_row(records, quoted_cells(before(after(line, "("), ")"), ',', '\''),
                    values.ends_with(");") ? quoted_cells(values.substr(0, values.size() - 2), ',', '\'') : Words{});
    } else if (has(line, "build_commit") && has(line, "avg_ts") && !has(line, ":")) {
      separator = has(line, ";") ? ';' : has(line, "\t") ? '\t' : ',';  // A spreadsheet may have saved it.
      names = quoted_cells(line, separator, '"');
    } else if (!names.empty() &&
               (line.starts_with('"') || std::ranges::count(line, separator) * 2 > std::ssize(names))) {
      const Words cells = quoted_cells(line, separator, '"');
      if (cells.empty() || !io::joined(cells, "").empty()) add_saved_row(records, names, cells);
    }
  }
}

// ---- llama-sweep-bench ----

// It has a prompt's and a generation's rate at each depth. `settings` are under its own keys.
void add_sweep_row(Records& records, const Record& row, const Record& settings) {
  for (const std::string test : {"pp", "tg"}) {
    Record one{{{"is_sweep", "1"}, {"avg_ts", row.text("speed_" + test)}, {"n_depth", row.text("n_kv")}}};
    one.fields[test == "pp" ? "n_prompt" : "n_gen"] = row.text(test);
    for (const char* key : {"model_type", "n_batch", "n_ubatch", "flash_attn", "n_gpu_layers", "n_threads"}) {
      if (row.has(key) || settings.has(key)) one.fields[key] = row.has(key) ? row.text(key) : settings.text(key);
    }
    if (one.number("n_prompt") != 0 && one.number("n_gen") != 0) records.add(std::move(one));
  }
}

// "main: n_kv_max = 8192, n_batch = 2048, ...", and the model as llama-bench would name it.
Record sweep_settings(const Output& run) {
  Record settings;
  for (const std::string& pair : io::split(run.last_line("n_kv_max = "), ','))
    settings.fields[std::string(before(pair, "="))] = after(pair, "=");
  const auto logged = [&](const char* name) { return after(run.last_line(name), "="); };
  const std::string_view type = logged(run.has(": model ftype ") ? ": model ftype " : ": file type ");
  settings.fields["model_type"] = fmt::format("{} {} {}", logged(": arch "), logged(": model type "), type);
  return settings;
}

// ---- Tables ----

// Between bars, or between tabs as a browser copies them. Empty for any other line.
Words table_cells(std::string_view line) {
  const char separator = has(line, "|") ? '|' : '\t';
  if (std::ranges::count(line, separator) == 0) return {};
  if (line.starts_with('|')) line.remove_prefix(1);
  if (line.ends_with('|')) line.remove_suffix(1);
  Words cells = io::split(line, separator);
  for (std::string& cell : cells) std::erase_if(cell, [](char letter) { return letter == '*' || letter == '`'; });
  return cells;
}

std::string key_of_column(std::string column) {
  static const std::map<std::string, std::string> kKeys = {
      {"model", "model_type"},  {"backend", "backends"}, {"ngl", "n_gpu_layers"},
      {"threads", "n_threads"}, {"t/s", "avg_ts"},       {"s_pp t/s", "speed_pp"},
      {"s_tg t/s", "speed_tg"}, {"gpu", "gpu_info"},     {"card", "gpu_info"}};
  std::ranges::transform(column, column.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return kKeys.contains(column) ? kKeys.at(column) : column;
}

// The mean in "61.25 ± 0.31", whichever code page the sign went through.
std::optional<double> mean_in(std::string_view cell) {
  for (const std::string_view sign : {"Â±", "±", "+/-", "+-", "&plusmn;", "┬▒", "卤", "ｱ", "\xB1", "\uFFFD", " ?"})
    cell = cell.substr(0, cell.find(sign));
  return figure_in(cell);
}

std::string rate_in(const std::string& cell) {
  if (const std::optional<double> rate = mean_in(cell)) return fmt::format("{}", *rate);
  if (cell.find_first_of("0123456789") == kNowhere || has(cell, "nan") || has(cell, "inf")) return "";
  throw BadInput(fmt::format("the rate '{:.40}' is not one number", cell));
}

bool is_test_label(std::string_view cell) {
  return (cell.starts_with("pp") || cell.starts_with("tg")) && cell.find_first_of("0123456789") <= 3;
}

bool is_figure_column(const std::string& name, const std::string& cell) {
  if (name == "ts" || name == "model_type" || name == "size" || name == "params" || !mean_in(cell)) return false;
  return has(cell, ".") || has(cell, "±") || has(name, "t/s") || has(name, "(");
}

class TableReader {
 public:
  explicit TableReader(std::vector<LlamaRows>& all) : all_(all) {}

  void read(const Output& run, std::size_t index) {
    run_ = index;
    settings_ = sweep_settings(run);
    const std::vector<std::string_view> lines = run.lines();
    bool awaits_row = false;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (const std::string_view commit = commit_in(lines[i]); !commit.empty()) gaps_.back().push_back({commit, run_});
      const Words cells = table_cells(lines[i]);
      if (cells.empty() || is_rule(lines[i])) continue;
      const bool is_open = is_barred_ ? !lines[i].ends_with('|') : lines[i].end() == run.text().end();
      const bool may_be_cut = i + 1 == lines.size() && is_open && lines[i].starts_with('|') == is_barred_;
      if (is_row(cells)) {
        awaits_row = false;
        add_row(cells, may_be_cut || (is_barred_ && is_open && cells.size() != names_.size()), lines[i]);
      } else if (read_header(cells, i + 1 < lines.size() && is_rule(lines[i + 1]))) {
        awaits_row = true;
        is_barred_ = lines[i].ends_with('|');
      } else {
        all_[run_].cut_off |= may_be_cut && !names_.empty();
      }
    }
    all_[run_].cut_off |= awaits_row;
  }

  // llama-bench prints its build after a table. Some people move each in front.
  void assign_builds() {
    const bool come_first = !gaps_.front().empty() && gaps_.back().empty();
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      const Table& table = tables_[i];
      const bool follows = !gaps_[i + 1].empty() && gaps_[i + 1].front().run == table.run;
      const bool is_before = !gaps_[i].empty() && (come_first || !follows);
      if (!is_before && !follows) continue;
      for (std::size_t row = table.first; row < table.end; ++row)
        all_[table.run].rows[row].fields["build_commit"] = (is_before ? gaps_[i].back() : gaps_[i + 1].front()).commit;
      if (!is_before) gaps_[i + 1].pop_front();
    }
  }

 private:
  struct Build {
    std::string_view commit;
    std::size_t run = 0;
  };
  struct Table {
    std::size_t run = 0, first = 0, end = 0;
  };

  static bool is_rule(std::string_view line) { return has(line, "|") && line.find_first_not_of("|-: ") == kNowhere; }
  bool has_column(std::string_view key) const { return std::ranges::count(names_, key) > 0; }

  bool is_row(const Words& cells) const {
    if (names_.empty()) return false;
    if (has_column("test")) return std::ranges::any_of(cells, is_test_label);
    return cells.size() > 3 && figure_in(cells[0]) && figure_in(cells[1]);
  }

  // True for a table that is read. Any other ends the one before it.
  bool read_header(const Words& cells, bool has_rule) {
    Words keys(cells.size());
    std::ranges::transform(cells, keys.begin(), key_of_column);
    const auto count = [&](std::string_view key) { return std::ranges::count(keys, key); };
    if (count("test") == 1 && count("avg_ts") > 1)
      throw BadInput("a table has two columns named t/s, and does not say how they differ; import each run's own");
    if ((count("test") == 1 && count("avg_ts") == 1) || (count("speed_tg") == 1 && count("n_kv") > count("b"))) {
      names_ = std::move(keys);
      return true;
    }
    const bool has_rates = std::ranges::any_of(cells, [](const std::string& cell) { return has(cell, "t/s"); });
    if (has_rates && (has_rule || all_[run_].unread.empty())) all_[run_].unread = io::joined(cells);
    // SYCL logs its cards as a table, between llama-bench's header and its rows.
    if ((has_rates || has_rule) && cells.front() != "ID") names_.clear();
    return false;
  }

  void add_row(const Words& cells, bool is_cut, std::string_view line) {
    LlamaRows& rows = all_[run_];
    rows.cut_off |= is_cut;
    if (is_cut) return;
    if (cells.size() != names_.size()) {
      throw BadInput(
          fmt::format("the row '{:.50}...' has {} cells, and its table {} columns", line, cells.size(), names_.size()));
    }
    const std::size_t first = rows.rows.size();
    Record row;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string& name = names_[i];
      if (name == "avg_ts" || name.starts_with("speed_")) {
        row.fields[name] = rate_in(cells[i]);
      } else if (is_figure_column(name, cells[i])) {
        row.fields[fmt::format("{}{}", kFigureColumn, name)] = rate_in(cells[i]);
      } else {
        row.fields[name] = cells[i];
      }
    }
    if (has_column("test")) {
      row.fields["is_table"] = "1";
      rows.add(std::move(row));
    } else {
      add_sweep_row(rows, row, settings_);
    }
    if (tables_.empty() || tables_.back().run != run_ || !gaps_.back().empty()) {
      tables_.push_back({run_, first});
      gaps_.emplace_back();
    }
    tables_.back().end = rows.rows.size();
  }

  std::vector<LlamaRows>& all_;
  std::size_t run_ = 0;
  Record settings_;
  Words names_;  // They outlast a run, as people leave out the header of a second table.
  bool is_barred_ = true;
  std::vector<Table> tables_;
  std::vector<std::deque<Build>> gaps_{1};  // The build lines before each table, and after the last.
};

}  // namespace

std::vector<LlamaRows> llama_rows(const std::vector<Output>& runs) {
  std::vector<LlamaRows> all(runs.size());
  TableReader tables(all);
  std::size_t count = 0;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].has("\"build_commit\":")) static_cast<Records&>(all[i]) = records_with(runs[i].text(), "build_commit");
    if (runs[i].has("\"speed_tg\":")) {
      const Records sweep = records_with(runs[i].text(), "speed_tg");
      const Record settings = sweep_settings(runs[i]);
      all[i].cut_off |= sweep.cut_off;
      for (const Record& row : sweep.rows) {
        if (!row.has("pl")) add_sweep_row(all[i], row, settings);  // That is llama-batched-bench's.
      }
    }
    add_csv_and_sql(all[i], runs[i]);
    tables.read(runs[i], i);
    require_few_results(count += all[i].rows.size());
  }
  tables.assign_builds();
  return all;
}

}  // namespace gpubench::tools
