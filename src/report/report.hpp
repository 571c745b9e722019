// One self-contained HTML page from one or many result files (docs/results.md).
#pragma once

#include <span>
#include <string>

#include "cards/comparison.hpp"

namespace gpubench::report {

// Every candidate is a result file. An empty title is made from the devices' names.
std::string html_report(std::span<const cards::Candidate> runs, const std::string& title);

}  // namespace gpubench::report
