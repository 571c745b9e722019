#include "cards/names.hpp"

#include <fmt/format.h>

#include <cctype>
#include <functional>
#include <utility>

#include "cards/listing.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

using Cards = std::vector<const Card*>;

constexpr std::array<std::string_view, 13> kBrands{"nvidia", "geforce",  "tesla", "quadro", "rtx", "gtx",  "amd",
                                                   "radeon", "instinct", "rx",    "intel",  "arc", "apple"};
constexpr std::size_t kMostChoices = 12;

std::string run_together(std::string_view name) { return io::joined(name_words(name), ""); }

// The words of an id, less those for the board's form, its memory and an Apple chip's cores.
std::vector<std::string> model_words(std::string_view id) {
  std::vector<std::string> words = name_words(id);
  const bool is_apple = id.starts_with("apple-");
  std::erase_if(words, [&](std::string_view word) {
    const bool memory = word.ends_with("gb") && io::parse_number(word.substr(0, word.size() - 2));
    return memory || word == "pcie" || word.starts_with("sxm") || (is_apple && io::parse_number(word));
  });
  return words;
}

// Whether `rest` is nothing, the card's form, its memory, or both in either order.
bool names_variant(std::string_view rest, const Card& card) {
  const std::string form = run_together(card.form_factor);
  const std::string size = fmt::format("{:g}", card.memory_gib);
  for (const std::string& board : {std::string(), form, form.substr(0, form.find_first_of("0123456789"))}) {
    for (const std::string& memory : {std::string(), size, size + "g", size + "gb", size + "gib"}) {
      if (rest == board + memory || rest == memory + board) return true;
    }
  }
  return false;
}

bool names_model(std::string_view bare, const std::string& model, const Card& card) {
  return !model.empty() && !card.shares_memory() && bare.starts_with(model) &&
         names_variant(bare.substr(model.size()), card);
}

// "v5e" for tpu-v5e.
bool names_last_words(std::string_view bare, const Card& card) {
  const std::vector<std::string> words = model_words(card.id);
  std::string tail;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    tail.insert(0, *word);
    if (tail.size() > 1 && names_model(bare, tail, card)) return true;
  }
  return false;
}

Cards cards_where(const CardTable& table, const std::function<bool(const Card&)>& fits) {
  Cards found;
  for (const Card& card : table.cards) {
    if (fits(card)) found.push_back(&card);
  }
  return found;
}

std::string ids_of(const Cards& cards) {
  std::vector<std::string> ids;
  for (const Card* card : cards) ids.push_back(card->id);
  if (ids.size() <= kMostChoices) return io::joined(ids);
  ids.resize(kMostChoices);
  return fmt::format("{} and {} more", io::joined(ids), cards.size() - kMostChoices);
}

Cards plainly_named(const CardTable& table, std::string_view name) {
  const std::string whole = run_together(name);
  const std::string bare = without_brands(name);
  const Listing listing(name);
  const auto spells = [&](const std::string& known) { return !bare.empty() && without_brands(known) == bare; };
  // From the strictest reading of the name to the loosest.
  const std::function<bool(const Card&)> readings[] = {
      [&](const Card& card) { return card.id == name; },
      [&](const Card& card) { return run_together(card.id) == whole && !card.shares_memory(); },
      [&](const Card& card) { return card.variant_of.empty() && names_model(bare, card.model, card); },
      [&](const Card& card) { return spells(card.name) || std::ranges::any_of(card.driver_names, spells); },
      [&](const Card& card) { return names_last_words(bare, card); }};
  for (const auto& reading : readings) {
    Cards found = cards_where(table, reading);
    std::erase_if(found, [&](const Card* card) { return card->id != name && !listing.allows_vendor_of(*card); });
    if (!found.empty()) return found;
  }
  return {};
}

// The Ada and Blackwell cards that have the number of a Quadro RTX.
Cards successors_of(const CardTable& table, const std::string& model) {
  return cards_where(table,
                     [&](const Card& card) { return card.model == model + "ada" || card.model == "pro" + model; });
}

// Part of a name is never taken for the whole: an H20 is no H200, and an RTX 4080 Ti no RTX 4080.
std::string why_unknown(const CardTable& table, std::string_view name) {
  const Listing listing(name);
  Cards near = listing.mentioned(table);
  if (!near.empty() && listing.is_laptop_part() && !near.front()->shares_memory())
    return fmt::format("'{}' is a laptop part, which the table lacks; the desktop card is another product", name);
  const std::string bare = without_brands(name);
  const std::string part = bare.empty() ? run_together(name) : bare;
  if (near.empty()) {
    near = cards_where(table, [&](const Card& card) {
      if (part.starts_with("mac")) return card.vendor == "Apple" && card.commonest;
      return !part.empty() && listing.allows_vendor_of(card) &&
             (run_together(card.name).find(part) != std::string::npos ||
              (!card.model.empty() && part.starts_with(card.model)));
    });
  }
  if (!near.empty()) {
    const Cards later = successors_of(table, near.front()->model);
    near.insert(near.end(), later.begin(), later.end());
  }
  for (const char* generation : {"ada", "blackwell"}) {
    if (has_word(name, generation))
      std::erase_if(near, [&](const Card* card) { return !has_word(card->name, generation); });
  }
  std::string sizes;
  if (!near.empty() && near.front()->memory_options_gib.size() > 1 && listing.memory_of(*near.front()) > 0)
    sizes = "; `gpubench cards ID` gives the sizes that each is sold in";
  return fmt::format("no card is named '{}'{}{}", name, near.empty() ? "" : "; the choices are " + ids_of(near), sizes);
}

// The commonest variant or, if the name rules that out, the one most like it.
const Card* usual_variant(const CardTable& table, const Cards& variants) {
  if (variants.size() == 1) return variants.front();
  const auto of_model = [&](const Card* card) { return card->model == variants.front()->model; };
  const Cards commonest = cards_where(table, [&](const Card& card) { return card.commonest && of_model(&card); });
  if (commonest.empty() || !std::ranges::all_of(variants, of_model)) return nullptr;
  const Card& usual = *commonest.back();
  return std::ranges::max(variants, {}, [&](const Card* card) {
    return std::tuple(card == &usual, card->form_factor == usual.form_factor, card->memory_gib == usual.memory_gib);
  });
}

}  // namespace

std::vector<std::string> name_words(std::string_view name) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

bool has_word(std::string_view name, std::string_view word) { return lists(name_words(name), word); }

std::string without_brands(std::string_view name) {
  const std::string whole = run_together(name);
  std::string_view rest = whole;
  const auto leads = [&](std::string_view brand) { return rest.starts_with(brand); };
  while (std::ranges::any_of(kBrands, leads)) rest.remove_prefix(std::ranges::find_if(kBrands, leads)->size());
  return std::string(rest);
}

bool is_desktop_card(std::string_view name) {
  return std::ranges::any_of(std::array{"geforce", "titan", "quadro", "rtx", "gtx"},
                             [&](const char* word) { return has_word(name, word); });
}

void index_names(Card& card, const std::vector<std::string>& aliases) {
  const auto model_in = [](std::string_view id) { return without_brands(io::joined(model_words(id), "")); };
  card.model = model_in(card.variant_of.empty() ? card.id : card.variant_of);
  card.spellings = {model_in(card.id), card.model};
  for (const std::vector<std::string>* names : {&aliases, &std::as_const(card).driver_names}) {
    for (const std::string& name : *names) card.spellings.push_back(without_brands(name));
  }
  std::erase(card.spellings, "");
}

Cards cards_matching(const CardTable& table, std::string_view name) {
  Cards found = plainly_named(table, name);
  if (found.empty()) found = Listing(name).described(table);
  if (!std::ranges::all_of(found, &Card::modified)) std::erase_if(found, std::mem_fn(&Card::modified));
  return found;
}

bool is_plain_name(const CardTable& table, std::string_view name) { return !plainly_named(table, name).empty(); }

NamedCard CardLookup::find(std::string_view name) {
  const Cards found = cards_matching(table_, name);
  const Card* taken = found.empty() ? nullptr : usual_variant(table_, found);
  if (taken == nullptr) {
    const std::string problem = found.empty()
                                    ? why_unknown(table_, name)
                                    : fmt::format("'{}' is ambiguous; the choices are {}", name, ids_of(found));
    if (!lists(problems_, problem)) problems_.push_back(problem);
    return {};
  }
  const double size = Listing(name).memory_of(*taken);
  NamedCard named{.card = taken, .memory_gib = taken->memory_options_gib.empty() ? 0 : size};
  // An id may be a whole model's name too, as "mi50" is.
  Cards others = found.size() > 1 || io::loose_name(name) != taken->model
                     ? found
                     : cards_where(table_, [&](const Card& it) { return it.model == taken->model && !it.modified; });
  std::erase(others, taken);
  const Cards later = has_word(name, "quadro") || size > 0 ? Cards{} : successors_of(table_, taken->model);
  if (!others.empty()) {
    named.remark =
        fmt::format("'{}' is taken as {}, the commonest variant; there is also {}.", name, taken->id, ids_of(others));
  } else if (!later.empty()) {
    named.remark = fmt::format("'{}' is taken as {}; there is also the newer {}.", name, taken->id, ids_of(later));
  }
  if (!named.remark.empty() && !lists(remarks_, named.remark)) remarks_.push_back(named.remark);
  return named;
}

void CardLookup::require_all_found() const {
  if (problems_.empty()) return;
  throw BadInput(io::joined(problems_, "\n") + "\n`gpubench cards` lists the table, and --cards FILE adds to it");
}

NamedCard card_named(const CardTable& table, std::string_view name) {
  CardLookup lookup(table);
  NamedCard named = lookup.find(name);
  lookup.require_all_found();
  return named;
}

}  // namespace gpubench::cards
