// The sizes of the model that --model names.
#pragma once

#include <string>
#include <vector>

#include "cards/model_size.hpp"

namespace gpubench::plan {

// Each is a built-in name, a config.json, a Hugging Face folder, or a GGUF file of which only the header need be there.
// Empty `weights` means a GGUF file's own, or else the usual download. Throws BadInput with all that are unknown.
std::vector<cards::ModelSize> load_models(const std::vector<std::string>& names, const std::string& weights);

}  // namespace gpubench::plan
