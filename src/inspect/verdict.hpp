// From findings and results to keep or return (docs/used-card.md).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::inspect {

// Sets `verdict`, `verdicts` and `reasons` of a diagnosed file.
void judge(results::ResultFile& file, const std::vector<DeviceInfo>& inspected);

// `format` is "table" or "markdown".
std::string format_verdict(const results::ResultFile& file, std::string_view format);

}  // namespace gpubench::inspect
