// The gate's report, for people and for CI systems.
#pragma once

#include <string>
#include <string_view>

#include "gate/gate.hpp"

namespace gpubench::gate {

// `format` is "table", "json", "csv", "markdown", "junit" or "github-action-benchmark".
std::string format_gate(const GateReport& report, const results::ResultFile& file, std::string_view format);

}  // namespace gpubench::gate
