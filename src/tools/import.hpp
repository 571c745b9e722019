// Other tools' outputs as one result file.
#pragma once

#include <string>
#include <string_view>

#include "results/result_file.hpp"

namespace gpubench::tools {

// Adds its results and their devices. `card` is the GPU for an output that names none, and may be empty.
// Throws BadInput if no known tool printed it.
void import_output(results::ResultFile& file, std::string_view printed, const std::string& card = "");

}  // namespace gpubench::tools
