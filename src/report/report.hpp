// One self-contained HTML page from one or many result files (docs/results.md).
#pragma once

#include <span>
#include <string>

#include "cards/comparison.hpp"

namespace gpubench {

// Every candidate is a result file. An empty title is made from the devices' names.
std::string html_report(std::span<const Candidate> runs, const std::string& title);

}  // namespace gpubench
