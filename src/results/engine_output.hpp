// The table that sets llama.cpp's rates beside gpubench's.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "results/engines.hpp"
#include "results/table.hpp"

namespace gpubench::results {

using RemarksOn = std::function<std::vector<std::string>(const Result&)>;

// A row for each pair.
Table engine_table(std::span<const Result> results, std::span<const EnginePair> pairs, const RemarksOn& remarks_on);
// The line that goes below it, or "" if llama.cpp gave no figure.
std::string engine_disclaimer(std::span<const Result> results, std::span<const EnginePair> pairs);

}  // namespace gpubench::results
