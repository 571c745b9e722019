// What `doctor` prints.
#pragma once

#include <string>
#include <string_view>

#include "results/result_file.hpp"

namespace gpubench::doctor {

// `format` is "table" or "markdown". The findings come first, and only `verbose` lists the other checks.
std::string format_diagnosis(const results::ResultFile& file, std::string_view format, bool compared, bool verbose);

}  // namespace gpubench::doctor
