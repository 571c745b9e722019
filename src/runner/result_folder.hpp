// `-o FOLDER/`: a new file for each run.
#pragma once

#include <filesystem>
#include <string>

namespace gpubench::runner {

// It ends with a slash, or is one already.
bool names_folder(const std::string& path);

// A name that no file there has, and that sorts after those of earlier runs.
std::filesystem::path new_result_path(const std::filesystem::path& folder);

}  // namespace gpubench::runner
