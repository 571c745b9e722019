#include "io/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

namespace gpubench::io {
namespace {

// Levenshtein's distance, with a swap of neighbours counted as one edit.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

// The bytes of the first character, or 0 if it is malformed, a control character or one that reorders text.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const auto within = [code](char32_t low, char32_t high) { return code >= low && code <= high; };
  const char32_t least = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;
  const bool barred =
      within(0x2028, 0x202E) || within(0x2066, 0x2069) || within(0xD800, 0xDFFF) || within(0xFFFE, 0xFFFF);
  return within(least, 0x10FFFF) && !barred ? length : 0;
}

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string joined(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string loose_name(std::string_view name) {
  std::string loose;
  for (const char letter : name) {
    if (std::string_view("-_. ").find(letter) != std::string_view::npos) continue;
    loose += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return loose;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& valid) {
  const std::string typed = loose_name(wrong.substr(0, 64));
  std::string question;
  std::size_t fewest = std::max<std::size_t>(2, (typed.size() + 3) / 2);
  for (const std::string& name : valid) {
    const std::string loose = loose_name(name);
    const bool shares_start =
        std::min(typed.size(), loose.size()) >= 3 && (typed.starts_with(loose) || loose.starts_with(typed));
    const std::size_t edits = std::min(edits_between(typed, loose), shares_start ? 2 : fewest);
    if (edits >= fewest) continue;
    fewest = edits;
    question = fmt::format("did you mean '{}'? ", name);
  }
  return fmt::format("{}(valid: {})", question, joined(valid));
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    safe += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

std::string markdown_escaped(std::string_view text) {
  const std::string plain = printable(text);
  std::string safe;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const char letter = plain[i];
    const bool inside_word = i > 0 && is_alphanumeric(plain[i - 1]) && is_alphanumeric(plain[i + 1]);
    if (letter == '<' || letter == '>' || letter == '&') {
      safe += xml_escaped({&letter, 1});
      continue;
    }
    if (std::string_view("\\`*[]|#~$@").find(letter) != std::string_view::npos || (letter == '_' && !inside_word)) {
      safe += '\\';
    }
    safe += letter;
  }
  return safe;
}

std::string xml_escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      case '\'': safe += "&#39;"; break;
      default: safe += letter;
    }
  }
  return safe;
}

std::string csv_field(std::string_view text) {
  std::string field = printable(text);
  if (trimmed(field).find_first_of("=+-@") == 0 && !parse_number(field)) field.insert(field.begin(), '\'');
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted += '"';
}

}  // namespace gpubench::io
