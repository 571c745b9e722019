// A comparison as `gpubench compare` prints it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cards/comparison.hpp"

namespace gpubench::cards {

// `format` is the value of --format. `verbose` adds ranges, every derived rate, the models that fit and the sources.
std::string format_comparison(const Comparison& comparison, std::string_view format, std::optional<double> kwh_price,
                              bool verbose = false);

}  // namespace gpubench::cards
