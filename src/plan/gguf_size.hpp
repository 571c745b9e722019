// A model's sizes from the headers of its GGUF files, whatever its architecture and types.
#pragma once

#include <filesystem>

#include "cards/model_size.hpp"

namespace gpubench::plan {

// `path` is the file, or its first part. Throws BadInput.
cards::ModelSize size_from_gguf(const std::filesystem::path& path);

}  // namespace gpubench::plan
