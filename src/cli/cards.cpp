#include <fmt/format.h>

#include "cards/card_output.hpp"
#include "cards/equivalent.hpp"
#include "cards/names.hpp"
#include "cli/buying.hpp"
#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "io/text.hpp"

namespace gpubench::cli {
namespace {

// "24", "24GB" and "24 GiB" all mean the 24 that a card is sold as.
double memory_limit(const Arguments& arguments, const std::string& option, double fallback) {
  if (!arguments.has(option)) return fallback;
  const std::string text = arguments.text(option);
  const std::size_t unit = std::min(text.find_first_of("gG"), text.size());
  const std::optional<double> size = io::parse_number(io::trimmed(text.substr(0, unit)));
  if (!size || *size < 0 || !cards::lists({"", "g", "gb", "gib"}, io::loose_name(text.substr(unit)))) {
    throw BadInput(fmt::format("{}: '{}' is not a size in GiB, such as 24", option, text));
  }
  return *size;
}

int show_cards(const Arguments& arguments, const Platform&) {
  const cards::CardTable table = cards::load_cards(arguments.texts("--cards"));
  const std::string format = arguments.text("--format");
  if (!arguments.has("NAME")) {
    if (arguments.has("--equivalent"))
      throw BadInput("--equivalent needs a card, as in `gpubench cards h100 --equivalent 10EFLOPS`");
    io::print(cards::format_card_list(
        table,
        {.sort = arguments.text("--sort"),
         .min_memory_gib = memory_limit(arguments, "--min-memory", 0),
         .max_memory_gib = memory_limit(arguments, "--max-memory", cards::CardQuery{}.max_memory_gib)},
        format));
    return kExitSuccess;
  }
  if (arguments.has("--min-memory") || arguments.has("--max-memory")) {
    throw BadInput("--min-memory and --max-memory filter the list: leave out the card's name");
  }
  const cards::NamedCard named = cards::card_named(table, io::joined(arguments.texts("NAME"), " "));
  if (!named.remark.empty()) io::log_info(named.remark);
  io::print(arguments.has("--equivalent")
                ? cards::format_equivalent(*named.card, cards::parse_tflops(arguments.text("--equivalent")),
                                           arguments.text("--dtype"), format)
                : cards::format_card(table, *named.card, format, io::is_verbose()));
  return kExitSuccess;
}

}  // namespace

Command cards_command() {
  return {
      .name = "cards",
      .summary = "List the table of cards, or show what a buyer must know about one",
      .examples = {"gpubench cards --min-memory 24 --sort bandwidth", "gpubench cards p40",
                   "gpubench cards h100-sxm --equivalent 10EFLOPS --dtype bf16"},
      .options = {{.names = "NAME", .help = "A card, loosely: 3090, RTX-3090, v100-32gb", .many = true},
                  {.names = "--sort",
                   .value = "KEY",
                   .help = "Order of the list; figures sort largest first",
                   .choices = cards::card_sort_keys()},
                  {.names = "--min-memory", .value = "GIB", .help = "List only cards with at least this much per GPU"},
                  {.names = "--max-memory", .value = "GIB", .help = "List only cards with at most this much per GPU"},
                  {.names = "--equivalent",
                   .value = "RATE",
                   .help = "Say how many of this card a claim such as 10EFLOPS is"},
                  {.names = "--dtype",
                   .value = "TYPE",
                   .help = "The type of that claim",
                   .choices = {"fp16", "bf16", "fp8", "int8", "tf32", "fp32", "fp64", "fp64_tensor", "fp16_acc16",
                               "fp8_acc16"}},
                  cards_option(),
                  format_option()},
      .action = show_cards};
}

}  // namespace gpubench::cli
