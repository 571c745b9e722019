#include "tools/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::tools {
namespace {

constexpr std::size_t kMaxWords = 1000;

// Of the escape sequence that the text starts with: ESC [ ... letter, ESC ] ... BEL, or ESC and a character or two.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1b[")) return std::min(text.find_first_not_of("0123456789;:?", 2), text.size() - 1) + 1;
  if (text.starts_with("\x1b]")) return std::min(text.find_first_of("\a\n\x1b", 2), text.size());
  return std::min<std::size_t>(text.starts_with("\x1b(") ? 3 : 2, text.size());
}

std::size_t line_start(std::string_view text, std::size_t at) { return at == 0 ? 0 : text.rfind('\n', at - 1) + 1; }
std::size_t line_end(std::string_view text, std::size_t at) { return std::min(text.find('\n', at), text.size()); }

bool separates_thousands(std::string_view whole) {
  const std::size_t first = whole.find(',');
  if (first == 0 || first > 3 || (whole.size() - first) % 4 != 0) return false;
  for (std::size_t at = first; at < whole.size(); ++at) {
    if ((whole[at] == ',') != ((at - first) % 4 == 0)) return false;
  }
  return true;
}

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

// As in "2 210.47", where `at` is the space.
bool is_between_thousands(std::string_view text, std::size_t at) {
  if (at == 0 || at >= text.size() || (text[at] != ' ' && text[at] != '\'')) return false;
  const std::size_t other = text.find_last_not_of("0123456789", at - 1), digits = at - (other + 1);
  return digits >= 1 && digits <= 3 && (other == kNowhere || has(" '(\t\n:", text.substr(other, 1))) &&
         leading_digits(text.substr(at + 1)) == 3;
}

// Browsers and spreadsheets put them in what is copied: no-break, narrow no-break and thin, and a byte order mark.
std::size_t odd_space_length(std::string_view text) {
  for (const std::string_view space : {"\u00A0", "\u202F", "\u2009", "\uFEFF"}) {
    if (text.front() == space.front() && text.starts_with(space)) return space.size();
  }
  return 0;
}

}  // namespace

std::string plain_text(std::string_view printed) {
  std::string plain;
  plain.reserve(printed.size());
  while (!printed.empty()) {
    std::size_t length = 1;
    if (printed.front() == '\x1b') {
      length = escape_length(printed);
    } else if (const std::size_t space = odd_space_length(printed)) {
      if (!printed.starts_with("\uFEFF")) plain += ' ';
      length = space;
    } else if (printed.front() != '\a' && !printed.starts_with("\r\n")) {
      plain += printed.front() == '\r' ? '\n' : printed.front();
    }
    printed.remove_prefix(length);
  }
  return plain;
}

std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == kNowhere ? "" : io::trimmed(text.substr(at + marker.size()));
}

std::string_view before(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == kNowhere ? "" : io::trimmed(text.substr(0, at));
}

std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; words.size() < kMaxWords && (at = text.find_first_not_of(kSpace, at)) != kNowhere;) {
    words.push_back(text.substr(at, text.find_first_of(kSpace, at) - at));
    at += words.back().size();
  }
  return words;
}

std::optional<double> figure_in(std::string_view word) {
  word = io::trimmed(word);
  std::string digits;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (!is_between_thousands(word, at)) digits += word[at];
  }
  const auto commas = std::ranges::count(digits, ',');
  if (commas == 0) return io::parse_number(digits);
  if (digits.front() != '0' && separates_thousands(std::string_view(digits).substr(0, digits.find('.')))) {
    if (commas == 1 && !has(digits, ".")) return std::nullopt;
    std::erase(digits, ',');
  }
  std::ranges::replace(digits, ',', '.');
  return io::parse_number(digits);
}

std::optional<double> figure_before(std::string_view text, std::string_view marker) {
  const std::string_view start = before(text, marker);
  std::size_t space = start.find_last_of(" \t(");
  while (is_between_thousands(start, space)) space = start.find_last_of(" \t(", space - 1);
  return figure_in(start.substr(space + 1));
}

std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001B3;
  return fmt::format("{:012x}", (hash ^ hash >> 48) & 0xFFFF'FFFF'FFFF);
}

std::vector<std::string_view> Output::lines(std::string_view marker) const {
  std::vector<std::string_view> found;
  for (std::size_t at = 0; (at = text_.find(marker, at)) != kNowhere; at = line_end(text_, at) + 1) {
    const std::size_t start = line_start(text_, at);
    const std::string_view line = io::trimmed(text_.substr(start, line_end(text_, at) - start));
    if (!line.empty()) found.push_back(line);
    if (found.size() > kMaxLines) throw BadInput(fmt::format("more lines than the limit of {}", kMaxLines));
  }
  return found;
}

std::string_view Output::last_line(std::string_view marker) const {
  const std::size_t at = text_.rfind(marker);
  if (at == kNowhere) return "";
  const std::size_t start = line_start(text_, at);
  return io::trimmed(text_.substr(start, line_end(text_, at) - start));
}

std::string_view Output::word_after(std::string_view marker) const {
  const std::string_view rest = after(marker);
  std::size_t space = rest.find_first_of(kSpace);
  while (is_between_thousands(rest, space)) space = rest.find_first_of(kSpace, space + 1);
  return rest.substr(0, space);
}

std::optional<double> Output::figure_after(std::string_view marker, std::size_t decimals) const {
  const std::string_view word = word_after(marker);
  const std::size_t point = word.find_first_of(".,");
  const bool is_whole = decimals > 0 && point != kNowhere && word.size() - point > decimals;
  return word.end() == text_.end() && !is_whole ? std::nullopt : figure_in(word);
}

std::vector<std::size_t> Output::line_starts(std::string_view marker) const {
  const std::string_view first = marker.substr(0, marker.find('*'));
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; (at = text_.find(first, at)) != kNowhere; at = line_end(text_, at) + 1) {
    std::size_t end = at + first.size();
    for (std::string_view rest = marker.substr(first.size()); !rest.empty() && end != kNowhere;) {
      const std::string_view part = rest.substr(1, rest.find('*', 1) - 1);
      const std::size_t found = text_.substr(0, line_end(text_, end) + 1).find(part, end);
      end = found == kNowhere ? kNowhere : found + part.size();
      rest.remove_prefix(part.size() + 1);
    }
    if (end != kNowhere) starts.push_back(line_start(text_, at));
  }
  return starts;
}

}  // namespace gpubench::tools
