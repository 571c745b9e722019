// What another program printed, as text to look things up in. Views point into the text that they came from.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::tools {

inline constexpr std::size_t kNowhere = std::string_view::npos;
inline constexpr std::string_view kSpace = " \t\n";

inline constexpr std::size_t kMaxOutputBytes = std::size_t{32} << 20;
inline constexpr std::size_t kMaxLines = 1'000'000;

// Without a terminal's escape sequences, and with a line for each state of a progress display.
std::string plain_text(std::string_view printed);

inline bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
// Trimmed. Both are empty if the marker is not there.
std::string_view after(std::string_view text, std::string_view marker);
std::string_view before(std::string_view text, std::string_view marker);
std::vector<std::string_view> words_in(std::string_view text);

// A finite number with a decimal point or comma, and commas or spaces between thousands. "1,234" could be either, so is
// none.
std::optional<double> figure_in(std::string_view word);
// Of the last word before the marker: 73.4 in "run: 73.4 T(fl)ops".
std::optional<double> figure_before(std::string_view text, std::string_view marker);

// Twelve hexadecimal digits that stand for text which cannot be published.
std::string digest_of(std::string_view text);

class Output {
 public:
  explicit Output(std::string_view plain) : text_(plain) {}

  std::string_view text() const { return text_; }
  bool has(std::string_view part) const { return tools::has(text_, part); }
  // Trimmed, and never blank. With no marker, all of them. Throws BadInput for more than any benchmark prints.
  std::vector<std::string_view> lines(std::string_view marker = "") const;
  std::string_view last_line(std::string_view marker) const;
  std::string_view after(std::string_view marker) const { return tools::after(last_line(marker), marker); }
  std::string_view word_after(std::string_view marker) const;
  // A number at the very end may have been cut short, so it counts only if it has all the `decimals` that are due.
  std::optional<double> figure_after(std::string_view marker, std::size_t decimals = 0) const;

  // Where each line that has the marker starts. In a marker, * stands for any part of a line.
  std::vector<std::size_t> line_starts(std::string_view marker) const;

 private:
  std::string_view text_;
};

}  // namespace gpubench::tools
