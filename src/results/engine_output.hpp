// The table that sets llama.cpp's rates beside gpubench's.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/engines.hpp"

namespace gpubench::results {

// A row for each pair, under a line with what their cases share, and then each note once. `remarks_on` gives the notes
// of one of gpubench's results. `format` is "table" or "markdown".
std::string format_engine_pairs(std::span<const Result> results, std::span<const EnginePair> pairs,
                                const std::function<std::vector<std::string>(const Result&)>& remarks_on,
                                std::string_view format);

}  // namespace gpubench::results
