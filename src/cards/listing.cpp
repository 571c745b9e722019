#include "cards/listing.hpp"

#include <cctype>
#include <map>

#include "cards/names.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

constexpr std::size_t kMostWords = 64;
constexpr std::size_t kLongestName = 9;  // Words.

constexpr std::array<std::pair<std::string_view, std::string_view>, 16> kVendorWords{{{"nvidia", "nvidia"},
                                                                                      {"geforce", "nvidia"},
                                                                                      {"tesla", "nvidia"},
                                                                                      {"quadro", "nvidia"},
                                                                                      {"rtx", "nvidia"},
                                                                                      {"gtx", "nvidia"},
                                                                                      {"amd", "amd"},
                                                                                      {"radeon", "amd"},
                                                                                      {"rx", "amd"},
                                                                                      {"instinct", "amd"},
                                                                                      {"intel", "intel"},
                                                                                      {"arc", "intel"},
                                                                                      {"apple", "apple"},
                                                                                      {"mac", "apple"},
                                                                                      {"macbook", "apple"},
                                                                                      {"imac", "apple"}}};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// The number that the word has before this ending, or 0.
double number_before(std::string_view word, std::initializer_list<std::string_view> endings) {
  const std::size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  return is_one_of(word.substr(digits), endings) ? io::parse_number(word.substr(0, digits)).value_or(0) : 0;
}

// "rtx" also begins "rtx3090".
std::string_view vendor_by_word(std::string_view word) {
  for (const auto& [brand, vendor] : kVendorWords) {
    if (word == brand || (word.starts_with(brand) && std::isdigit(word[brand.size()]) != 0)) return vendor;
  }
  return "";
}

// EVGA's, such as 11G-P4-2383, which is no Tesla P4.
bool ends_a_part_number(const std::vector<std::string>& words, std::string_view next) {
  return words.size() >= 2 && number_before(words[words.size() - 2], {"g"}) > 0 &&
         is_one_of(words.back(), {"p4", "p5", "p6"}) && next.size() == 4 && number_before(next, {""}) > 0;
}

// "16", or "m18" and "G16". An "x16" is a slot, and an "R13" a tower.
bool is_screen_size(std::string_view word, std::string_view next) {
  if (word.size() == 3 && is_one_of(word.substr(0, 1), {"a", "f", "g", "m"})) word.remove_prefix(1);
  const double inches = number_before(word, {""});
  return inches >= 13 && inches <= 18 && !is_one_of(next, {"g", "go", "gig", "day", "days", "month", "months"});
}

}  // namespace

Listing::Listing(std::string_view text) {
  for (const std::string& next : name_words(text)) {
    if (words_.size() >= kMostWords) break;
    const bool is_unit = is_one_of(next, {"gb", "gib", "core", "cores"});
    if (is_unit && !words_.empty() && number_before(words_.back(), {""}) > 0) {
      words_.back() += next;
    } else if (next == "tis") {
      words_.insert(words_.end(), {"ti", "super"});
    } else if (ends_a_part_number(words_, next)) {
      words_.pop_back();
    } else if (next != "r" && next != "tm") {
      words_.push_back(next);
    }
    if (const std::string_view vendor = vendor_by_word(next); !vendor.empty()) vendors_.emplace_back(vendor);
  }
}

bool Listing::allows_vendor_of(const Card& card) const {
  return vendors_.empty() || card.vendor.empty() || lists(vendors_, io::loose_name(card.vendor));
}

bool Listing::is_laptop_part() const {
  for (std::size_t at = 0; at < words_.size(); ++at) {
    if (is_one_of(word(at), {"laptop", "mobile", "notebook", "mxm", "maxq", "zephyrus", "blade", "thinkpad", "zbook",
                             "katana", "cyborg", "raider", "helios", "ideapad", "vivobook", "zenbook"}) ||
        (word(at) == "max" && word(at + 1) == "q")) {
      return true;
    }
    if (has("tower") || has("desktop")) continue;
    // These lines have towers or cards too.
    if (is_one_of(word(at),
                  {"legion", "loq", "omen", "victus", "alienware", "xps", "nitro", "tuf", "strix", "stealth"}) &&
        (is_screen_size(word(at + 1), word(at + 2)) || is_screen_size(word(at + 2), word(at + 3)))) {
      return true;
    }
    if (word(at) == "legion" && is_one_of(word(at + 1), {"5", "5i", "7", "7i", "9i", "pro", "slim"})) return true;
    const bool names_a_processor = is_one_of(word(at), {"i5", "i7", "i9", "5", "7", "9"});
    if (names_a_processor && number_before(word(at + 1), {"h", "hs", "hx"}) >= 1000) return true;
  }
  return false;
}

double Listing::memory_of(const Card& card) const {
  for (std::size_t at = 0; at < words_.size(); ++at) {
    const double size = number_before(word(at), {"g", "gb", "gib"});
    const bool is_disk = is_one_of(word(at + 1), {"ssd", "storage", "s"}) || size > card.memory_gib * 2;
    if (size > 0 && !(is_disk && (card.shares_memory() ? size >= 256 : size > 200))) return size;
  }
  return 0;
}

// The longest of those that overlap: "3090 Ti" is no mention of the 3090.
std::vector<Listing::Mention> Listing::mentions(const CardTable& table) const {
  std::map<std::string, std::pair<std::size_t, std::size_t>> spans;
  for (std::size_t first = 0; first < words_.size(); ++first) {
    std::string text;
    for (std::size_t end = first + 1; end <= std::min(words_.size(), first + kLongestName); ++end)
      spans[without_brands(text += words_[end - 1])] = {first, end};
  }
  std::vector<Mention> all, longest;
  for (const Card& card : table.cards) {
    for (const std::string& spelling : card.spellings) {
      if (const auto span = spans.find(spelling); span != spans.end() && allows_vendor_of(card))
        all.push_back({&card, span->second.first, span->second.second, spelling.size()});
    }
  }
  for (const Mention& mention : all) {
    const auto covers = [&](const Mention& other) {
      return other.letters > mention.letters && other.first < mention.end && mention.first < other.end &&
             other.card->model != mention.card->model;
    };
    const auto same_card = [&](const Mention& other) { return other.card == mention.card; };
    if (std::ranges::none_of(all, covers) && std::ranges::none_of(longest, same_card)) longest.push_back(mention);
  }
  return longest;
}

// Whether a word makes it another product with nearly the same name.
bool Listing::names_a_relative(const Mention& mention) const {
  const Card& card = *mention.card;
  const auto foreign = [&](std::string_view it) { return has(it) && !has_word(card.name, it); };
  if (std::ranges::any_of(std::array{"ti", "super", "xt", "xtx", "gre", "ada", "blackwell", "nvl", "mig", "grid"},
                          foreign) ||
      (is_laptop_part() && !card.shares_memory() && !has_word(card.name, "q"))) {
    return true;
  }
  const std::string_view before = mention.first > 0 ? word(mention.first - 1) : "", after = word(mention.end);
  const bool is_slice = number_before(after, {"q", "c", "a"}) > 0 && !card.spec_only;  // "A40-12Q"
  if ((is_one_of(after, {"d", "s", "m", "le", "sff"}) && foreign(after) && word(mention.end + 1) != "ready") ||
      is_slice)
    return true;
  if (card.vendor == "Apple") return is_one_of(after, {"pro", "max", "ultra"}) && foreign(after);
  // A bare number may be a processor's, or an older card's.
  const bool is_processor = has("ryzen") || has("epyc") || has("xeon");
  return mention.end == mention.first + 1 && number_before(word(mention.first), {""}) > 0 &&
         (is_one_of(before, {"pro", "hd"}) || (is_processor && vendor_by_word(before).empty()));
}

bool Listing::fits_size(const Mention& mention) const {
  const Card& card = *mention.card;
  if (const double size = memory_of(card); size > 0 && size != card.memory_gib &&
                                           size != card.memory_gib * card.gpus_per_board &&
                                           std::ranges::count(card.memory_options_gib, size) == 0) {
    return false;
  }
  for (const std::string& it : words_) {
    if (it.starts_with("sxm") && !io::loose_name(card.form_factor).starts_with(it)) return false;
  }
  if (card.vendor != "Apple") return true;
  // "M4 Max 40", "40-core GPU" or "16C/40C GPU". Cores of any other kind are the CPU's.
  const double bare = number_before(word(mention.end), {""});
  if (bare > 0 && mention.end + 1 == words_.size()) return bare == card.sm_count;
  for (std::size_t at = 0; at < words_.size(); ++at) {
    const double cores = number_before(word(at), {"", "c", "core", "cores"});
    if (cores > 0 && word(at + 1) == "gpu") return cores == card.sm_count;
  }
  return true;
}

std::vector<const Card*> Listing::mentioned(const CardTable& table) const {
  std::vector<const Card*> cards;
  for (const Mention& mention : mentions(table)) cards.push_back(mention.card);
  return cards;
}

std::vector<const Card*> Listing::described(const CardTable& table) const {
  std::vector<Mention> found = mentions(table);
  const auto other_model = [&](const Mention& it) { return it.card->model != found.front().card->model; };
  if (std::ranges::any_of(found, other_model)) return {};
  std::erase_if(found, [&](const Mention& it) { return names_a_relative(it) || !fits_size(it); });
  const auto narrow = [&](const auto& fits) {
    if (std::ranges::any_of(found, fits)) std::erase_if(found, std::not_fn(fits));
  };
  // A variant with a name of its own, such as an OEM's board, is meant only by that name.
  narrow([&](const Mention& it) { return !it.card->variant_of.empty() && it.letters > it.card->model.size(); });
  narrow([&](const Mention& it) { return it.card->variant_of.empty(); });
  if (has("pcie") || has("pci")) narrow([](const Mention& it) { return it.card->form_factor == "PCIe"; });
  // "M4 Max 32-core", and the like.
  narrow([&](const Mention& it) {
    return it.card->vendor == "Apple" && !has("cpu") && std::ranges::any_of(words_, [&](const std::string& count) {
             return number_before(count, {"c", "core", "cores"}) == it.card->sm_count ||
                    (count == word(it.end) && number_before(count, {""}) == it.card->sm_count);
           });
  });
  std::vector<const Card*> cards;
  for (const Mention& mention : found) cards.push_back(mention.card);
  return cards;
}

}  // namespace gpubench::cards
