#include "results/engine_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/run_output.hpp"
#include "results/table.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::results {
namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t kWidth = 80;

bool lists(const Texts& texts, const std::string& text) { return std::ranges::count(texts, text) > 0; }

void add_once(Texts& texts, const std::string& text) {
  if (!text.empty() && !lists(texts, text)) texts.push_back(text);
}

// Removes from each list what all of them have, and returns that.
Texts take_shared(std::vector<Texts>& all) {
  Texts shared = all.front();
  for (const Texts& texts : all) std::erase_if(shared, [&](const std::string& text) { return !lists(texts, text); });
  for (Texts& texts : all) std::erase_if(texts, [&](const std::string& text) { return lists(shared, text); });
  return shared;
}

// The "key=value" pieces of an id.
Texts settings_of(const Result& result) {
  Texts settings = io::split(std::string_view(result.id).substr(result.id.find('/') + 1), ',');
  std::erase_if(settings, [](const std::string& setting) { return setting.starts_with("engine="); });
  return settings;
}

std::string title_of(const Texts& settings) {
  return std::string(io::trimmed(case_title("/" + io::joined(settings, ","))));
}

std::string rate_cell(const Result* result) {
  if (result == nullptr) return "";
  if (result->status != Status::ok) return result->status == Status::skipped ? "skipped" : "FAILED";
  return rate_text(headline_of(*result));
}

std::string spread_cell(const Result* result) {
  return result != nullptr && result->status == Status::ok ? spread_text(result->time.value_or(Timing{})) : "";
}

// A note that both engines give is about the case, and names neither.
std::vector<Texts> attributed(const std::vector<Texts>& ours, const std::vector<Texts>& theirs) {
  std::vector<Texts> notes(ours.size());
  const auto add = [&](std::string_view engine, const std::vector<Texts>& own, const std::vector<Texts>& other) {
    std::set<std::string> others;
    for (const Texts& texts : other) others.insert(texts.begin(), texts.end());
    for (std::size_t row = 0; row < own.size(); ++row) {
      for (const std::string& note : own[row])
        add_once(notes[row], others.contains(note) ? note : fmt::format("{} ({})", note, engine));
    }
  };
  add("gpubench", ours, theirs);
  add(kLlamaCpp, theirs, ours);
  return notes;
}

// Adds a column with the numbers of each row's notes, and returns them as lines.
Texts add_footnotes(Table& table, std::vector<Texts> notes) {
  Texts lines = take_shared(notes), numbered;
  table.columns.push_back({"Notes"});
  for (std::size_t row = 0; row < notes.size(); ++row) {
    std::set<std::ptrdiff_t> numbers;
    for (const std::string& note : notes[row]) {
      add_once(numbered, note);
      numbers.insert(std::ranges::find(numbered, note) - numbered.begin() + 1);
    }
    table.rows[row].cells.push_back(fmt::format("{}", fmt::join(numbers, ",")));
  }
  for (std::string& line : lines) line.insert(0, "Note: ");
  for (std::size_t i = 0; i < numbered.size(); ++i) lines.push_back(fmt::format("Note {}: {}", i + 1, numbered[i]));
  return lines;
}

// "" if llama.cpp gave no figure.
std::string disclaimer(std::span<const Result> results, std::span<const EnginePair> pairs) {
  Texts builds;
  bool measured = false, has_ratio = false;
  for (const EnginePair& pair : pairs) {
    const Result& theirs = results[pair.llama_cpp];
    measured = measured || theirs.status == Status::ok;
    has_ratio = has_ratio || theirs.metrics.contains(kGpubenchRatio);
    add_once(builds, condition_of(theirs, "version"));
  }
  if (!measured) return "";
  return fmt::format("{}{}{} is {}.", has_ratio ? "Above 1x, gpubench is faster. " : "", kLlamaCpp,
                     builds.empty() ? "" : fmt::format(" ({})", io::joined(builds)), kNotVerified);
}

}  // namespace

std::string format_engine_pairs(std::span<const Result> results, std::span<const EnginePair> pairs,
                                const std::function<Texts(const Result&)>& remarks_on, std::string_view format) {
  std::vector<Texts> settings, our_notes, their_notes;
  for (const EnginePair& pair : pairs) settings.push_back(settings_of(results[pair.llama_cpp]));
  Texts shared = take_shared(settings);
  if (std::ranges::any_of(settings, &Texts::empty)) {  // A row needs a name.
    const auto is_phase = [](const std::string& setting) { return setting.starts_with("phase="); };
    if (const auto phase = std::ranges::find_if(shared, is_phase); phase != shared.end()) {
      for (Texts& own : settings) own.insert(own.begin(), *phase);
      shared.erase(phase);
    }
  }

  Table table{.columns = {{"Tokens/s"},
                          {"gpubench", Align::right},
                          {"Spread", Align::right},
                          {"Of peak", Align::right},
                          {std::string(kLlamaCpp), Align::right},
                          {"Spread", Align::right},
                          {"Ratio", Align::right}},
              .width = kWidth};
  for (std::size_t row = 0; row < pairs.size(); ++row) {
    const std::optional<std::size_t> own = pairs[row].gpubench;
    const Result* const ours = own ? &results[*own] : nullptr;
    const Result& theirs = results[pairs[row].llama_cpp];
    const std::optional<double> ratio = metric_of(theirs.metrics, kGpubenchRatio);
    table.rows.push_back({{title_of(settings[row]), rate_cell(ours), spread_cell(ours),
                           ours != nullptr ? percent_text(*ours, "percent_of_peak") : "", rate_cell(&theirs),
                           spread_cell(&theirs), ratio ? fmt::format("{:.2f}x", *ratio) : ""}});
    our_notes.push_back(ours != nullptr ? remarks_on(*ours) : Texts());
    std::erase(their_notes.emplace_back(notes_of(theirs)), kNotVerified);
  }
  const bool has_both = std::ranges::any_of(pairs, [](const EnginePair& pair) { return pair.gpubench.has_value(); });
  Texts lines = add_footnotes(table, has_both ? attributed(our_notes, their_notes) : their_notes);
  if (std::string line = disclaimer(results, pairs); !line.empty()) lines.insert(lines.begin(), std::move(line));
  drop_empty_columns(table);

  std::string text = render_line("llm " + title_of(shared), format, kWidth) + render(table, format);
  for (const std::string& line : lines) text += render_line(line, format, kWidth);
  return text;
}

}  // namespace gpubench::results
