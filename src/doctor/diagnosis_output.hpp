// What `doctor` prints.
#pragma once

#include <string>
#include <string_view>

#include "results/result_file.hpp"

namespace gpubench {

// `format` is "table" or "markdown". The findings come last, where a terminal leaves them in view.
std::string format_diagnosis(const ResultFile& file, std::string_view format, bool compared);

}  // namespace gpubench
