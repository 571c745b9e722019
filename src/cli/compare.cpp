#include <filesystem>

#include "cards/comparison_output.hpp"
#include "cards/names.hpp"
#include "cli/command.hpp"
#include "io/files.hpp"
#include "io/log.hpp"

namespace gpubench::cli {
namespace {

bool names_a_file(const std::string& word) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(word, ignored);
  const bool is_there = std::filesystem::exists(status) && !std::filesystem::is_directory(status);
  return is_there || word == "-" || word.ends_with(".json") || word.find('/') != std::string::npos;
}

cards::Candidate candidate_for(const std::string& word, const cards::CardTable& table) {
  if (names_a_file(word)) return cards::load_candidate(word);
  const cards::NamedCard named = cards::card_named(table, word);
  if (!named.remark.empty()) io::log_info(named.remark);
  return {.typed = word, .card = named.card};
}

int compare_all(const Arguments& arguments, const Platform&) {
  const std::optional<double> kwh_price = arguments.number("--kwh-price", 0, 1e9);
  const cards::CardTable table = cards::load_cards(arguments.texts("--cards"));
  std::vector<cards::Candidate> candidates;
  for (const std::string& word : arguments.texts("WHAT")) candidates.push_back(candidate_for(word, table));
  cards::Comparison comparison = cards::compare(candidates, table);
  for (const std::string& assignment : arguments.texts("--price")) cards::set_price(comparison, table, assignment);

  const std::string format = arguments.text("--format");
  if (format == "csv") {  // It has no place for them.
    for (const std::string& difference : comparison.differences) io::log_warning(difference);
  }
  io::print(cards::format_comparison(comparison, format, kwh_price));
  if (comparison.has_common_ground()) return kExitSuccess;
  io::log_error("these results have no case in common, so nothing was compared");
  return kExitFailure;
}

}  // namespace

Command compare_command() {
  return {.name = "compare",
          .summary = "Set cards and result files side by side",
          .examples = {"gpubench compare p40 p100 rtx-3090 --price p40=180 --price rtx-3090=700 --kwh-price 0.30",
                       "gpubench compare before.json after.json"},
          .options = {{.names = "WHAT",
                       .help = "Card names and result files; ratios are to the first",
                       .many = true,
                       .required = true},
                      {.names = "--price",
                       .value = "NAME=AMOUNT",
                       .help = "What a board costs, in any one currency",
                       .many = true},
                      {.names = "--kwh-price",
                       .value = "AMOUNT",
                       .help = "What a kilowatt-hour costs, for the cost of a million tokens"},
                      {.names = "--cards",
                       .value = "FILE",
                       .help = "Add the cards in this JSON file to the table",
                       .many = true},
                      format_option()},
          .action = compare_all};
}

}  // namespace gpubench::cli
