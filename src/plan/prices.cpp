#include "plan/prices.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "io/text.hpp"

namespace gpubench::plan {
namespace {

constexpr std::size_t kLongestPriceList = 256 << 10;
constexpr std::size_t kMostPrices = 1000;

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;

  std::string cell(std::size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

// Without blank rows and comments. A quoted cell may hold separators, line ends and doubled quotes.
std::vector<CsvRow> csv_rows(std::string_view text, char separator) {
  std::vector<CsvRow> rows{{1, {""}}};
  std::size_t line = 1;
  bool quoted = false, was_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool ends_line = letter == '\n' || (letter == '\r' && !text.substr(at).starts_with("\r\n"));
    line += ends_line ? 1 : 0;
    std::string& cell = rows.back().cells.back();
    if (letter == '"' && (was_quoted || io::trimmed(cell).empty())) {
      if (was_quoted && !quoted) cell += letter;
      quoted = !quoted;
      was_quoted = true;
    } else if (quoted || (letter != separator && !ends_line)) {
      cell += letter;
    } else {
      was_quoted = false;
      if (ends_line) rows.push_back({line, {}});
      rows.back().cells.emplace_back();
    }
  }
  if (quoted) throw BadInput(fmt::format("line {}: a quotation mark is never closed", rows.back().line));
  for (CsvRow& row : rows) {
    for (std::string& cell : row.cells) cell = std::string(io::trimmed(cell));
  }
  std::erase_if(rows,
                [](const CsvRow& row) { return io::joined(row.cells, "").empty() || row.cells[0].starts_with('#'); });
  return rows;
}

// Where commas are decimal points, a spreadsheet parts cells with something else.
std::vector<CsvRow> spreadsheet_rows(std::string_view text) {
  if (text.starts_with("PK")) throw BadInput("it is a workbook; save it as CSV");
  if (text.starts_with("sep=") && text.size() > 4) {
    std::vector<CsvRow> rows = csv_rows(text, text[4]);
    rows.erase(rows.begin());
    return rows;
  }
  const auto is_parted = [](const CsvRow& row) { return row.cells.size() > 1; };
  for (const char separator : {'\t', ';'}) {
    if (text.find(separator) == std::string_view::npos) continue;
    std::vector<CsvRow> rows = csv_rows(text, separator);
    if (2 * std::ranges::count_if(rows, is_parted) > std::ssize(rows)) return rows;
  }
  return csv_rows(text, ',');
}

using Columns = std::vector<std::size_t>;

// Those whose titles have one of these words, in the order of the words.
Columns columns_titled(const CsvRow& header, std::initializer_list<const char*> words) {
  Columns found;
  for (const char* word : words) {
    for (std::size_t i = 0; i < header.cells.size(); ++i) {
      if (cards::has_word(header.cells[i], word) && std::ranges::count(found, i) == 0) found.push_back(i);
    }
  }
  return found;
}

bool has_any_word(const std::string& title, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return cards::has_word(title, word); });
}

// "Price per GB", "USD/W"; but not "Price per card" or "Price w/ tax".
bool is_ratio(const std::string& title) {
  const std::size_t slash = title.find('/');
  if (slash == std::string::npos && !cards::has_word(title, "per")) return false;
  return has_any_word(title.substr(slash == std::string::npos ? 0 : slash),
                      {"gb", "gib", "vram", "tflop", "tflops", "w", "watt", "token", "tokens", "tok", "s", "perf",
                       "performance", "hour", "day", "month", "kwh"});
}

// "Shipping cost", "Cost of power"; but not "Price + shipping".
bool is_another_expense(const std::string& title) {
  const std::vector<std::string> words = cards::name_words(title);
  const std::string& subject = words[words.size() > 2 && words[1] == "of" ? 2 : 0];
  return cards::lists({"shipping", "postage", "tax", "vat", "power", "energy", "electricity", "running"}, subject);
}

// Those with the plainest word for it: "Price" goes before "Cost".
Columns price_columns(const CsvRow& header) {
  for (const char* word : {"price", "cost", "amount", "preis", "prix", "precio", "usd", "eur", "gbp"}) {
    Columns found = columns_titled(header, {word});
    std::erase_if(found,
                  [&](std::size_t i) { return is_ratio(header.cells[i]) || is_another_expense(header.cells[i]); });
    const auto is_exact = [&](std::size_t i) { return io::loose_name(header.cells[i]) == word; };
    if (std::ranges::any_of(found, is_exact)) std::erase_if(found, std::not_fn(is_exact));
    if (!found.empty()) return found;
  }
  return {};
}

std::size_t price_column(const CsvRow& header, std::span<const CsvRow> rows) {
  Columns found = price_columns(header);
  const auto has_amounts = [&](std::size_t i) {
    return std::ranges::any_of(rows, [&](const CsvRow& row) { return cards::parse_amount(row.cell(i)).has_value(); });
  };
  const std::size_t first = found[0];
  std::erase_if(found, std::not_fn(has_amounts));
  if (found.size() <= 1) return found.empty() ? first : found[0];
  throw BadInput(fmt::format("line {}: both '{}' and '{}' could be the price; title one just \"price\"", header.line,
                             header.cells[found[0]], header.cells[found[1]]));
}

bool names_a_rig(const cards::CardTable& table, const std::string& name) {
  cards::CardLookup names(table);
  try {
    return !cards::rig_named(names, name).boards.empty();
  } catch (const BadInput&) {
    return false;
  }
}

// "Seller name" and "GPU count" have the right words too, so the first rows decide.
std::size_t name_column(const cards::CardTable& table, const CsvRow& header, std::span<const CsvRow> rows,
                        std::size_t price) {
  constexpr std::size_t kRowsTried = 8;
  Columns titled = columns_titled(header, {"card", "gpu", "rig", "name", "model", "item", "title", "product"});
  std::erase(titled, price);
  if (titled.empty()) return price == 0 ? 1 : 0;
  return std::ranges::max(titled, {}, [&](std::size_t i) {
    return std::ranges::count_if(rows.first(std::min(rows.size(), kRowsTried)),
                                 [&](const CsvRow& row) { return names_a_rig(table, row.cell(i)); });
  });
}

std::optional<std::size_t> memory_column(const CsvRow& header) {
  for (const std::size_t i : columns_titled(header, {"vram", "memory", "gb", "gib", "ram"})) {
    const std::string& title = header.cells[i];
    if (!is_ratio(title) && !has_any_word(title, {"system", "host", "bandwidth", "type", "bus", "clock", "speed"}))
      return i;
  }
  return std::nullopt;
}

// The size may be that of each card of a rig, or of all of them.
std::string with_memory(const cards::CardTable& table, const std::string& name, std::string_view size) {
  constexpr int kLargestRig = 8;
  const std::optional<double> gib = io::parse_number(size.substr(0, size.find_first_not_of("0123456789.")));
  if (!gib || name.find('+') != std::string::npos) return name;
  for (int count = 1; count <= kLargestRig; ++count) {
    std::string sized = fmt::format("{} {:g}GB", name, *gib / count);
    cards::CardLookup names(table);
    const std::size_t boards = names_a_rig(table, sized) ? cards::rig_named(names, sized).boards.size() : 0;
    if (boards > 0 && (count == 1 || std::cmp_equal(boards, count))) return sized;
  }
  // With one variant the size decides nothing, and may be that of several boards or of what ECC leaves.
  if (cards::cards_matching(table, name).size() != 1)
    io::log_warning(fmt::format("no '{}' has the memory '{}', so that is left out", name, size));
  return name;
}

// As spreadsheets show an empty amount: "", "N/A" or "$ -".
bool is_unpriced(const std::string& cell) {
  return cards::lists({"", "na", "tbd"}, io::joined(cards::name_words(cell), ""));
}

std::vector<std::pair<std::string, cards::Amount>> listed_prices(const cards::CardTable& table, std::string_view text) {
  const std::vector<CsvRow> rows = spreadsheet_rows(text);
  const auto has_amount = [](const CsvRow& row) {
    return std::any_of(row.cells.begin() + 1, row.cells.end(),
                       [](const std::string& it) { return cards::parse_amount(it); });
  };
  // A title may stand above the header, and there may be no header.
  const auto first_priced = std::ranges::find_if(rows, has_amount);
  auto header = rows.end();
  for (auto row = rows.begin(); row != first_priced; ++row) {
    const bool titles_a_price = row->cells.size() > 1 && !price_columns(*row).empty();
    if (titles_a_price && (header == rows.end() || !row->cells[1].empty())) header = row;
  }
  std::size_t price = 1, name = 0;
  std::optional<std::size_t> memory;
  auto first = first_priced;
  if (header != rows.end()) {
    first = header + 1;
    price = price_column(*header, {first, rows.end()});
    name = name_column(table, *header, {first, rows.end()}, price);
    memory = memory_column(*header);
  } else if (first != rows.end() &&
             std::count_if(first->cells.begin() + 1, first->cells.end(), [](const std::string& it) {
               return cards::parse_amount(it).has_value() || it == "000";
             }) > 1) {
    throw BadInput(fmt::format("line {}: it has several numbers; title one column \"price\"", first->line));
  }
  std::vector<std::pair<std::string, cards::Amount>> prices;
  const std::size_t columns = first == rows.end() ? 0 : (header != rows.end() ? header : first)->cells.size();
  for (auto row = first; row != rows.end(); ++row) {
    const auto cell = [&](std::size_t i) { return row->cell(i); };
    if (!cell(columns).empty())
      throw BadInput(
          fmt::format("line {}: it has more cells than the first; quote a price such as \"1,200\"", row->line));
    if (is_unpriced(cell(price)) || cards::lists({"", "total", "sum"}, io::loose_name(cell(name)))) continue;
    const std::optional<cards::Amount> amount = cards::parse_amount(cell(price));
    if (!amount) throw BadInput(fmt::format("line {}: '{}' is not a price above zero", row->line, cell(price)));
    if (prices.size() == kMostPrices) throw BadInput(fmt::format("it has more than {} prices", kMostPrices));
    prices.emplace_back(memory && memory != name ? with_memory(table, cell(name), cell(*memory)) : cell(name), *amount);
  }
  if (prices.empty()) throw BadInput("it has no prices; each row needs a card and its price, as in p40,180");
  return prices;
}

// Spreadsheets on Windows write the euro and the pound as one byte each.
std::string currency_code(const std::string& written) {
  if (cards::lists({"$", "US$"}, written)) return "usd";
  if (cards::lists({"\u20ac", "\x80"}, written)) return "eur";
  return cards::lists({"\u00a3", "\xa3"}, written) ? "gbp" : io::loose_name(written);
}

// A computer that is priced without its size is the smallest.
cards::Rig as_sold(cards::Rig rig) {
  for (cards::Rig::Board& board : rig.boards) {
    if (board.memory_gib == 0 && !board.card->memory_options_gib.empty())
      board.memory_gib = board.card->memory_options_gib.front();
  }
  return rig;
}

const Price* offer_for(const cards::Rig& rig, std::span<const Price> prices) {
  const auto found = std::ranges::find_if(prices, [&](const Price& it) { return it.rig.has_same_boards(rig); });
  return found == prices.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Price> read_prices(cards::CardLookup& names, const std::vector<std::string>& paths,
                               const std::vector<std::string>& assignments) {
  std::vector<Price> prices;
  std::set<std::string> currencies;
  const auto add = [&](const std::pair<std::string, cards::Amount>& given, bool replaces) {
    Price price{given.first, as_sold(cards::rig_named(names, given.first)), given.second};
    if (!price.amount.currency.empty()) currencies.insert(currency_code(price.amount.currency));
    if (price.rig.boards.empty()) return;
    if (const Price* old = offer_for(price.rig, prices); old == nullptr) {
      prices.push_back(std::move(price));
    } else if (replaces || price.amount.value < old->amount.value) {
      prices[old - prices.data()] = std::move(price);
    }
  };
  for (const std::string& path : paths) {
    const std::string text = io::read_text_file(path, kLongestPriceList);
    try {
      for (const auto& listed : listed_prices(names.table(), text)) add(listed, false);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}: {}", path, error.what()));
    }
  }
  for (const std::string& assignment : assignments) add(cards::parse_price(assignment), true);
  if (currencies.size() > 1) {
    throw BadInput(fmt::format("the prices are in several currencies ({}); give them in one",
                               io::joined({currencies.begin(), currencies.end()})));
  }
  return prices;
}

void price_variants(std::vector<Price>& prices, const cards::CardTable& table, std::span<const cards::Rig> rigs) {
  std::vector<cards::Rig::Board> boards;
  for (const cards::Rig& rig : rigs) boards.insert(boards.end(), rig.boards.begin(), rig.boards.end());
  for (Price& price : prices) {
    cards::Rig::Board& priced = price.rig.boards.front();
    const auto is_meant = [&](const cards::Rig::Board& it) {
      return it == priced || as_sold({{it}}).boards[0] == priced;
    };
    if (price.rig.boards.size() > 1 || std::ranges::any_of(boards, is_meant)) continue;
    const std::vector<const cards::Card*> variants = cards::cards_matching(table, price.name);
    const bool has_size = cards::CardLookup(table).find(price.name).memory_gib > 0;
    for (const cards::Rig::Board& board : boards) {
      const bool named = std::ranges::count(variants, board.card) > 0 ||
                         (io::loose_name(price.name) == board.card->model && !board.card->modified);
      if (!named || has_size || offer_for(as_sold({{board}}), prices) != nullptr) continue;
      priced = as_sold({{board}}).boards[0];
      break;
    }
  }
}

std::optional<double> price_of(const cards::Rig& rig, std::span<const Price> prices) {
  if (const Price* whole = offer_for(rig, prices)) return whole->amount.value;
  double sum = 0;
  for (const cards::Rig::Board& board : rig.boards) {
    const auto each = std::ranges::find_if(
        prices, [&](const Price& it) { return it.rig.boards.size() == 1 && it.rig.boards[0] == board; });
    if (each == prices.end()) return std::nullopt;
    sum += each->amount.value;
  }
  return sum;
}

}  // namespace gpubench::plan
