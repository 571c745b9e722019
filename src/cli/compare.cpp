#include <fmt/format.h>

#include "cards/comparison_output.hpp"
#include "cards/names.hpp"
#include "cli/buying.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "results/model_sizes.hpp"

namespace gpubench::cli {
namespace {

int compare_all(const Arguments& arguments, const Platform&) {
  const std::optional<double> kwh_price = arguments.number("--kwh-price", 0, 1e9);
  const cards::CardTable table = cards::load_cards(arguments.texts("--cards"));
  std::vector<cards::Candidate> candidates;
  cards::CardLookup names(table);
  for (const std::string& word : arguments.texts("WHAT")) {
    candidates.push_back(names_a_file(word) ? cards::load_candidate(word)
                                            : cards::Candidate{word, cards::rig_named(names, word)});
  }
  names.require_all_found();
  std::vector<results::ResultFile*> files;
  for (cards::Candidate& candidate : candidates) {
    if (candidate.file) files.push_back(&*candidate.file);
  }
  results::tell_models_apart(files);
  for (const std::string& remark : names.remarks()) io::log_info(remark);
  const cards::ModelRequest request = requested_models(arguments);
  cards::Comparison comparison = cards::compare(candidates, table, request);
  for (const std::string& assignment : arguments.texts("--price")) cards::set_price(comparison, table, assignment);

  const std::string format = arguments.text("--format");
  if (format == "csv") {  // It has no place for them.
    for (const std::string& difference : comparison.differences) io::log_warning(difference);
  }
  const bool says_nothing = format == "table" && files.size() > cards::kMostColumns && !comparison.has_common_ground();
  if (!says_nothing) io::print(cards::format_comparison(comparison, format, kwh_price, io::is_verbose()));
  if (files.size() > cards::kMostColumns)
    io::log_info(
        fmt::format("For {} files, `gpubench history FOLDER` finds the steps and drift over time.", files.size()));
  if (comparison.has_common_ground()) return kExitSuccess;
  io::log_error("these results have no case in common, so nothing was compared");
  return kExitFailure;
}

}  // namespace

Command compare_command() {
  std::vector<Option> options = model_options(false);
  options.insert(options.begin(), {.names = "WHAT",
                                   .help = "Cards, rigs such as 2xp40, and result files; ratios are to the first",
                                   .many = true,
                                   .required = true});
  options.insert(
      options.end(),
      {{.names = "--price", .value = "NAME=AMOUNT", .help = "What a board costs, in any one currency", .many = true},
       {.names = "--kwh-price",
        .value = "AMOUNT",
        .help = "What a kilowatt-hour costs, for the cost of a million tokens"},
       cards_option(),
       format_option()});
  return {.name = "compare",
          .summary = "Set cards, rigs and result files side by side",
          .examples = {"gpubench compare p40 p100 rtx-3090 --price p40=180 --price rtx-3090=700 --kwh-price 0.30",
                       "gpubench compare 2xp40 rtx-3090 --model qwen3-32b", "gpubench compare before.json after.json"},
          .options = std::move(options),
          .action = compare_all};
}

}  // namespace gpubench::cli
