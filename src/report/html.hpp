// Pieces of a page. Every parameter is plain text, and is escaped here, unless its name ends in `_html`.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "results/table.hpp"

namespace gpubench::report::html {

// `classes` are the style sheet's own names.
std::string element(std::string_view tag, std::string_view classes, std::string_view inner_html);
std::string text(std::string_view tag, std::string_view classes, std::string_view content);

std::string note(std::string_view content);
std::string table(const results::Table& rows);
// A row for each title that has any part that is not empty.
struct Field {
  std::string title;
  std::vector<std::string> parts;
};
std::string fields(const std::vector<Field>& rows);
std::string panel(std::string_view title, std::string_view inner_html);
std::string grid(std::string_view panels_html);  // Nothing if there are none.
std::string folded(std::string_view summary, std::string_view inner_html);

// The class that gives a series its colour.
inline constexpr std::size_t kColours = 8;
std::string colour(std::size_t series);

// A labelled bar that fills `share` of its line.
std::string bar(std::string_view label, std::string_view figure, double share, std::size_t series);

// The whole document, with its style sheet. It runs no script and may load nothing.
std::string page(std::string_view title, std::string_view body_html);

}  // namespace gpubench::report::html
