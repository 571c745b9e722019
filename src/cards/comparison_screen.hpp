// A comparison on one screen: a line for each case, and each note once.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cards/comparison.hpp"

namespace gpubench::cards {

// `format` is "table" or "markdown".
std::string comparison_screen(const Comparison& comparison, std::string_view format, std::optional<double> kwh_price);

}  // namespace gpubench::cards
