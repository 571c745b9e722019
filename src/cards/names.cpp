#include "cards/names.hpp"

#include <fmt/format.h>

#include <cctype>
#include <functional>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

using Cards = std::vector<const Card*>;

constexpr std::array<std::string_view, 10> kBrands{"nvidia", "geforce", "tesla",  "quadro",   "rtx",
                                                   "gtx",    "amd",     "radeon", "instinct", "apple"};

std::string run_together(std::string_view name) { return io::joined(name_words(name), ""); }

std::string without_brands(std::string_view name) {
  const std::string whole = run_together(name);
  std::string_view rest = whole;
  const auto leads = [&](std::string_view brand) { return rest.starts_with(brand); };
  while (std::ranges::any_of(kBrands, leads)) rest.remove_prefix(std::ranges::find_if(kBrands, leads)->size());
  return std::string(rest);
}

// The words of the id, less those for the board's form and its memory.
std::vector<std::string> model_words(const Card& card) {
  std::vector<std::string> words = name_words(card.id);
  std::erase_if(words, [](std::string_view word) {
    const bool memory = word.ends_with("gb") && io::parse_number(word.substr(0, word.size() - 2));
    return memory || word == "pcie" || word.starts_with("sxm");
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
  return !model.empty() && bare.starts_with(model) && names_variant(bare.substr(model.size()), card);
}

// "v5e" for tpu-v5e.
bool names_last_words(std::string_view bare, const Card& card) {
  const std::vector<std::string> words = model_words(card);
  std::string tail;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    tail.insert(0, *word);
    if (names_model(bare, tail, card)) return true;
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

std::vector<std::string> ids_of(const Cards& cards) {
  std::vector<std::string> ids;
  for (const Card* card : cards) ids.push_back(card->id);
  return ids;
}

// Part of a name is never taken for the whole: an H20 is no H200, and an RTX 5060 no RTX 5060 Ti.
[[noreturn]] void reject_unknown(const CardTable& table, std::string_view name) {
  const std::string bare = without_brands(name);
  const std::string part = bare.empty() ? run_together(name) : bare;
  const Cards near = cards_where(table, [&](const Card& card) {
    const std::string model = model_of(card);
    return !part.empty() &&
           (run_together(card.name).find(part) != std::string::npos || (!model.empty() && part.starts_with(model)));
  });
  throw BadInput(fmt::format("no card is named '{}'{}\n`gpubench cards` lists the table, and --cards FILE adds to it",
                             name, near.empty() ? "" : "; the choices are " + io::joined(ids_of(near))));
}

// The commonest variant or, if the name rules that out, the one most like it.
const Card* usual_variant(const CardTable& table, const Cards& variants) {
  const std::string model = model_of(*variants.front());
  const auto of_model = [&](const Card* card) { return model_of(*card) == model; };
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

bool is_desktop_card(std::string_view name) {
  return std::ranges::any_of(std::array{"geforce", "titan", "quadro", "rtx", "gtx"},
                             [&](const char* word) { return has_word(name, word); });
}

std::string model_of(const Card& card) { return without_brands(io::joined(model_words(card), "")); }

Cards cards_matching(const CardTable& table, std::string_view name) {
  const std::string whole = run_together(name);
  const std::string bare = without_brands(name);
  const auto spells = [&](const std::string& known) { return !bare.empty() && without_brands(known) == bare; };
  // From the strictest reading of the name to the loosest.
  const std::function<bool(const Card&)> readings[] = {
      [&](const Card& card) { return card.id == name; },
      [&](const Card& card) { return run_together(card.id) == whole; },
      [&](const Card& card) { return names_model(bare, model_of(card), card); },
      [&](const Card& card) { return spells(card.name) || std::ranges::any_of(card.driver_names, spells); },
      [&](const Card& card) { return names_last_words(bare, card); }};
  for (const auto& reading : readings) {
    if (Cards found = cards_where(table, reading); !found.empty()) return found;
  }
  return {};
}

NamedCard card_named(const CardTable& table, std::string_view name) {
  Cards found = cards_matching(table, name);
  if (found.empty()) reject_unknown(table, name);
  if (found.size() == 1) return {.card = found.front()};
  const Card* taken = usual_variant(table, found);
  if (taken == nullptr)
    throw BadInput(fmt::format("'{}' is ambiguous; the choices are {}", name, io::joined(ids_of(found))));
  std::erase(found, taken);
  return {.card = taken,
          .remark = fmt::format("'{}' is taken as {}, the commonest variant; there is also {}.", name, taken->id,
                                io::joined(ids_of(found)))};
}

}  // namespace gpubench::cards
