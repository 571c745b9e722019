#include "plan/plan.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cli/buying.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "plan/plan_output.hpp"

namespace gpubench::cli {
namespace {

constexpr std::size_t kMostRigs = 256;

std::optional<double> budget_of(const Arguments& arguments) {
  if (!arguments.has("--budget")) return std::nullopt;
  const std::optional<cards::Amount> amount = cards::parse_amount(arguments.text("--budget"));
  if (!amount)
    throw BadInput(fmt::format("--budget: '{}' is not an amount above zero, such as 600", arguments.text("--budget")));
  return amount->value;
}

int plan_rigs(const Arguments& arguments, const Platform&) {
  const cards::ModelRequest request = requested_models(arguments);
  plan::Question question{.models = request.models,
                          .context = request.context,
                          .depth = request.depth,
                          .budget = budget_of(arguments),
                          .max_watts = arguments.number("--max-watts", 1, 1e6, "W")};
  const std::vector<std::string>& words = arguments.texts("RIG");
  if (words.size() > kMostRigs) throw BadInput(fmt::format("at most {} rigs can be named", kMostRigs));

  // Files first, as they may add rows to the table.
  cards::CardTable table = cards::load_cards(arguments.texts("--cards"));
  std::vector<plan::OwnResults::Cards> measured;
  std::vector<std::string> rigs;
  for (const std::string& word : words) {
    if (names_a_file(word)) {
      std::ranges::move(question.own.add(cards::load_candidate(word), table), std::back_inserter(measured));
    } else {
      rigs.push_back(word);
    }
  }
  cards::CardLookup names(table);
  for (const std::string& rig : rigs) question.rigs.push_back(cards::rig_named(names, rig));
  const std::size_t rig_remarks = names.remarks().size();
  question.prices = plan::read_prices(names, arguments.texts("--prices"), arguments.texts("--price"));
  names.require_all_found();
  for (const auto& [id, gpus] : measured) {
    const cards::Card* card = table.find(id);
    const auto on_a_board = static_cast<std::size_t>(card->gpus_per_board);
    const cards::Rig own{std::vector<cards::Rig::Board>((gpus + on_a_board - 1) / on_a_board, {card})};
    if (std::ranges::none_of(question.rigs, [&](const cards::Rig& it) { return it.has_same_boards(own); }))
      question.rigs.push_back(own);
  }
  question.search = rigs.empty() && !question.prices.empty();
  if (question.rigs.empty() && !question.search)
    throw BadInput("name some rigs, or give prices to search among, as in --price p40=180 or --prices FILE.csv");
  if (!question.search) plan::price_variants(question.prices, table, question.rigs);
  for (std::size_t i = 0; i < (question.search ? names.remarks().size() : rig_remarks); ++i)
    io::log_info(names.remarks()[i]);

  const plan::Plan answer = plan::make_plan(question, table);
  io::print(plan::format_plan(question, answer, arguments.text("--format"), io::is_verbose()));
  return answer.rigs.empty() ? kExitFailure : kExitSuccess;
}

}  // namespace

Command plan_command() {
  std::vector<Option> options = model_options(true);
  options.insert(
      options.begin(),
      {.names = "RIG",
       .help = "Such as p40, 2xp40 or p40+rtx-3090, or your result file; by default, those that prices allow",
       .many = true});
  options.insert(options.end(),
                 {{.names = "--price",
                   .value = "NAME=AMOUNT",
                   .help = "What a card or a rig costs, in any one currency",
                   .many = true},
                  {.names = "--prices",
                   .value = "FILE",
                   .help = "A CSV file with a column of cards and one of prices",
                   .many = true},
                  {.names = "--budget", .value = "AMOUNT", .help = "The most that a rig may cost"},
                  {.names = "--max-watts", .value = "W", .help = "The most that its cards may draw together"},
                  cards_option(),
                  format_option()});
  return {.name = "plan",
          .summary = "Find the rig to buy for your models: what fits, how fast, and for how much",
          .examples = {"gpubench plan 2xp40 rtx-3090 \"Mac mini M4\" --model qwen3-30b-a3b",
                       "gpubench plan --model llama3-70b --price p40=180 --price mi50-32gb=230 --budget 600"},
          .options = std::move(options),
          .action = plan_rigs};
}

}  // namespace gpubench::cli
