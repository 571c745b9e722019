#include "results/engine_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/run_output.hpp"
#include "results/team_output.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::results {
namespace {

using Texts = std::vector<std::string>;

void add_once(Texts& texts, const std::string& text) {
  if (!text.empty() && std::ranges::count(texts, text) == 0) texts.push_back(text);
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
void add_engine_notes(Table& table, std::string_view engine, const std::vector<Texts>& own,
                      const std::vector<Texts>& other) {
  std::set<std::string> others;
  for (const Texts& texts : other) others.insert(texts.begin(), texts.end());
  for (std::size_t row = 0; row < own.size(); ++row) {
    for (const std::string& note : own[row])
      add_once(table.rows[row].notes,
               engine.empty() || others.contains(note) ? note : fmt::format("{} ({})", note, engine));
  }
}

}  // namespace

Table engine_table(std::span<const Result> results, std::span<const EnginePair> pairs, const RemarksOn& remarks_on) {
  Table table{{{"Tokens/s"},
               {"gpubench", Align::right},
               {"Spread", Align::right},
               {"Of peak", Align::right},
               {std::string(kLlamaCpp), Align::right},
               {"Spread", Align::right},
               {"Ratio", Align::right}}};
  std::vector<Texts> our_notes, their_notes;
  for (const EnginePair& pair : pairs) {
    const Result* const ours = pair.gpubench ? &results[*pair.gpubench] : nullptr;
    // The column and the disclaimer say what is taken out of this copy.
    Result theirs = results[pair.llama_cpp];
    const std::optional<double> ratio = metric_of(theirs.metrics, metric::gpubench_ratio);
    theirs.params.erase("engine");
    std::erase_if(theirs.warnings, [](const Warning& warning) { return warning.kind == Warning::Kind::not_verified; });
    table.rows.push_back({{case_title(theirs), rate_cell(ours), spread_cell(ours),
                           ours != nullptr ? percent_text(*ours, metric::percent_of_peak) : "", rate_cell(&theirs),
                           spread_cell(&theirs), ratio ? fmt::format("{:.2f}x", *ratio) : ""}});
    our_notes.push_back(ours != nullptr ? remarks_on(*ours) : Texts());
    their_notes.push_back(notes_of(theirs));
  }
  const bool has_both = std::ranges::any_of(pairs, [](const EnginePair& pair) { return pair.gpubench.has_value(); });
  add_engine_notes(table, "gpubench", our_notes, their_notes);
  add_engine_notes(table, has_both ? kLlamaCpp : "", their_notes, our_notes);
  drop_empty_columns(table);
  return table;
}

std::string engine_disclaimer(std::span<const Result> results, std::span<const EnginePair> pairs) {
  Texts builds;
  bool measured = false, has_ratio = false;
  for (const EnginePair& pair : pairs) {
    const Result& theirs = results[pair.llama_cpp];
    measured = measured || theirs.status == Status::ok;
    has_ratio = has_ratio || theirs.metrics.contains(metric::gpubench_ratio);
    add_once(builds, condition_of(theirs, "version"));
  }
  if (!measured) return "";
  return fmt::format("{}{}{} is {}.", has_ratio ? "Above 1x, gpubench is faster. " : "", kLlamaCpp,
                     builds.empty() ? "" : fmt::format(" ({})", io::joined(builds)), kNotVerified);
}

}  // namespace gpubench::results
