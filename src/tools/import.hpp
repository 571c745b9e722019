// Other tools' outputs as one result file.
#pragma once

#include <string>
#include <string_view>

#include "cards/card.hpp"
#include "results/result_file.hpp"

namespace gpubench::tools {

// Adds its results and their devices. `card` is the GPU for an output that names none, and the variant of one that
// names only a model.
// Throws BadInput if no known tool printed it.
void import_output(results::ResultFile& file, std::string_view printed, const cards::Card* card = nullptr);

}  // namespace gpubench::tools
