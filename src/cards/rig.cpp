#include "cards/rig.hpp"

#include <fmt/format.h>

#include <cctype>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

constexpr std::size_t kMostBoards = 16;
constexpr double kGib = 1 << 30;
constexpr std::string_view kDigits = "0123456789";

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

// The plus of "Ryzen AI Max+" and of "Sapphire NITRO+" is part of the name.
std::vector<std::string> pieces_of(std::string_view text) {
  std::vector<std::string> pieces(1);
  for (const char letter : text) {
    const std::string before = letter == '+' ? lowered(pieces.back()) : "";
    if (letter == '+' && !before.ends_with("max") && !before.ends_with("nitro")) {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  return pieces;
}

struct Counted {
  double count = 1;
  std::string name;
};

Counted counted_name(const CardTable& table, std::string_view piece) {
  const std::string lower = lowered(piece);
  const std::size_t digits = std::min(lower.find_first_not_of(kDigits), lower.size());
  const std::size_t sign = std::min(lower.find_first_not_of(' ', digits), lower.size());
  const auto rest = [&](std::size_t from) { return std::string(io::trimmed(piece.substr(from))); };
  if (digits > 0 && digits <= 3) {
    const double count = *io::parse_number(lower.substr(0, digits));
    for (const std::string_view times : {"x", "*", "\u00d7"}) {
      // The x of "2 XFX RX 580" or of "580 XT" is no sign.
      if (lower.substr(sign).starts_with(times) && !lists({"xf", "xt"}, lower.substr(sign, 2)))
        return {count, rest(sign + times.size())};
    }
    if (digits == 1 && sign > digits) return {count, rest(sign)};
  }
  for (const auto& [word, count] : {std::pair{"two ", 2.0}, {"dual ", 2.0}, {"three ", 3.0}, {"four ", 4.0}}) {
    if (lower.starts_with(word)) return {count, rest(lower.find(' '))};
  }
  // "P40 x2", but not a seller's "Inno3D RTX 4090 X3".
  if (lower.size() > 2 && lower[lower.size() - 2] == 'x' && lower.back() >= '2' && lower.back() <= '8') {
    const std::string name(io::trimmed(piece.substr(0, piece.size() - 2)));
    if (is_plain_name(table, name)) return {static_cast<double>(lower.back() - '0'), name};
  }
  return {1, std::string(piece)};
}

std::string name_with(const Rig& rig, std::string (*id_of)(const Card&)) {
  std::vector<std::string> parts;
  for (auto board = rig.boards.begin(); board != rig.boards.end(); ++board) {
    if (std::find(rig.boards.begin(), board, *board) != board) continue;
    const auto count = std::ranges::count(rig.boards, *board);
    parts.push_back(fmt::format("{}{}{}", count > 1 ? fmt::format("{}x ", count) : "", id_of(*board->card),
                                board->memory_gib > 0 ? fmt::format(" {:g}GB", board->memory_gib) : ""));
  }
  return io::joined(parts, " + ");
}

bool is_currency(std::string_view text) {
  const bool is_sign = std::ranges::any_of(text, [](char it) { return it == '$' || (it & 0x80) != 0; });
  const auto is_letter = [](unsigned char it) { return std::isalpha(it) != 0; };
  return text.empty() || (is_sign && text.size() <= 4 && text.find_first_of("-(") == std::string_view::npos) ||
         (text.size() >= 2 && text.size() <= 3 && std::ranges::all_of(text, is_letter));
}

}  // namespace

double Rig::Board::usable_bytes() const {
  const double gib = memory_gib > 0 ? memory_gib : card->memory_gib;
  if (!card->shares_memory()) return 0.98 * gib * kGib;  // The driver keeps the rest.
  // What macOS and AMD's firmware let the GPU have, unless their owner raises it.
  if (card->vendor == "Apple") return (gib < 36 ? 2.0 / 3 : 0.75) * gib * kGib;
  return (card->vendor == "AMD" ? 0.75 : 0.9) * gib * kGib;
}

std::string short_id(const Card& card) {
  for (const std::string_view brand : {"tesla-", "apple-"}) {
    if (card.id.starts_with(brand)) return card.id.substr(brand.size());
  }
  return card.id;
}

std::string Rig::name() const {
  return name_with(*this, [](const Card& card) { return card.id; });
}

std::string Rig::short_name() const { return name_with(*this, short_id); }

double Rig::memory_bytes() const {
  double gib = 0;
  for (const Board& board : boards)
    gib += board.card->gpus_per_board * (board.memory_gib > 0 ? board.memory_gib : board.card->memory_gib);
  return gib * kGib;
}

std::optional<double> Rig::watts() const {
  double sum = 0;
  for (const Board& board : boards) {
    if (board.card->tdp_w == 0) return std::nullopt;
    sum += board.card->tdp_w;
  }
  return sum;
}

bool Rig::has_same_boards(const Rig& other) const { return std::ranges::is_permutation(boards, other.boards); }

Rig rig_named(CardLookup& names, std::string_view text) {
  Rig rig;
  bool complete = true;
  for (const std::string& piece : pieces_of(text)) {
    auto [count, name] = counted_name(names.table(), io::trimmed(piece));
    if (count < 1 || static_cast<double>(rig.boards.size()) + count > kMostBoards)
      throw BadInput(fmt::format("'{}': a rig has 1 to {} cards", text, kMostBoards));
    if (count > 1 && name.ends_with('s') && cards_matching(names.table(), name).empty()) name.pop_back();
    const NamedCard named = names.find(name);
    complete &= named.card != nullptr;
    if (complete) rig.boards.insert(rig.boards.end(), static_cast<std::size_t>(count), {named.card, named.memory_gib});
  }
  if (!complete) return {};
  for (const Rig::Board& board : rig.boards) {
    if (board.card->shares_memory() && rig.boards.size() > 1)
      throw BadInput(fmt::format("'{}': {} is a whole computer, so it is a rig by itself", text, board.card->id));
  }
  return rig;
}

std::optional<Amount> parse_amount(std::string_view text) {
  std::string plain(text);
  for (const std::string_view gap : {"\u00a0", "\u202f", " ", "'"}) {
    for (std::size_t at = 0; (at = plain.find(gap, at)) != std::string::npos;) plain.erase(at, gap.size());
  }
  for (const std::string_view no_cents : {",-", ".-"}) {
    const std::size_t at = plain.find(no_cents);
    if (at != std::string::npos && plain.find_first_of(kDigits, at) == std::string::npos)
      plain.erase(at, no_cents.size());
  }
  const std::size_t first = plain.find_first_of("0123456789.,"), last = plain.find_last_of(kDigits);
  if (last == std::string::npos) return std::nullopt;
  const std::string before = plain.substr(0, first), after = plain.substr(last + 1);
  if (!is_currency(before) || !is_currency(after)) return std::nullopt;

  // No price has three decimals, so a mark before three digits parts thousands, and any other is the decimal point.
  const std::string number = plain.substr(first, last + 1 - first);
  std::string digits;
  for (std::size_t at = 0; at < number.size(); ++at) {
    const std::size_t run = std::min(number.find_first_of(".,", at + 1), number.size()) - at - 1;
    if (number[at] != '.' && number[at] != ',') {
      digits += number[at];
    } else if (run != 3 || at == 0 || number[0] == '0' || digits.size() > 9) {
      if (at + run + 1 != number.size()) return std::nullopt;
      digits += '.';
    }
  }
  const double value = io::parse_number(digits).value_or(0);
  if (value < 1e-6 || value > 1e12) return std::nullopt;
  return Amount{value, before + after};
}

std::pair<std::string, Amount> parse_price(std::string_view assignment) {
  const std::size_t equals = assignment.rfind('=');
  const std::string name(io::trimmed(assignment.substr(0, equals)));
  const std::optional<Amount> amount =
      equals == std::string_view::npos ? std::nullopt : parse_amount(assignment.substr(equals + 1));
  if (name.empty() || !amount)
    throw BadInput(fmt::format("--price: '{}' is not NAME=AMOUNT with a number above zero, as in p40=180", assignment));
  return {name, *amount};
}

}  // namespace gpubench::cards
