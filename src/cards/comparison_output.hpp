// A comparison as `gpubench compare` prints it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cards/comparison.hpp"

namespace gpubench::cards {

// `format` is the value of --format.
std::string format_comparison(const Comparison& comparison, std::string_view format, std::optional<double> kwh_price);

}  // namespace gpubench::cards
