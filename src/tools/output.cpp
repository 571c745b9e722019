#include "tools/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::tools {
namespace {

constexpr std::size_t kMaxLines = 1'000'000;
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

}  // namespace

std::string plain_text(std::string_view printed) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";  // Browsers put them in what is copied from a page.
  std::string plain;
  plain.reserve(printed.size());
  while (!printed.empty()) {
    std::size_t length = 1;
    if (printed.front() == '\x1b') {
      length = escape_length(printed);
    } else if (printed.starts_with(kNoBreakSpace)) {
      plain += ' ';
      length = kNoBreakSpace.size();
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
  std::string digits(io::trimmed(word));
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
  return figure_in(start.substr(start.find_last_of(" \t(") + 1));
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
  return rest.substr(0, rest.find_first_of(kSpace));
}

std::optional<double> Output::figure_after(std::string_view marker, std::size_t decimals) const {
  const std::string_view word = word_after(marker);
  const std::size_t point = word.find_first_of(".,");
  const bool is_whole = decimals > 0 && point != kNowhere && word.size() - point > decimals;
  return word.end() == text_.end() && !is_whole ? std::nullopt : figure_in(word);
}

std::vector<Output> Output::runs(std::string_view opening, std::string_view closing) const {
  std::vector<Output> found;
  std::size_t start = 0;
  for (std::size_t at = text_.find(opening); at != kNowhere && found.size() < kMaxLines;) {
    at = text_.find(opening, text_.find(closing, line_end(text_, at)));
    if (at == kNowhere) break;
    const std::size_t next = line_start(text_, at);
    found.emplace_back(text_.substr(start, next - start));
    start = next;
  }
  found.emplace_back(text_.substr(start));
  return found;
}

}  // namespace gpubench::tools
