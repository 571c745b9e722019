// Where NVIDIA's libraries may be, beyond the platform's own search (docs/install.md).
#pragma once

#include <filesystem>
#include <vector>

#include "gpubench/platform.hpp"

namespace gpubench::nvidia {

// In the order to try them, and only those that exist. `root` holds usr/ and opt/.
std::vector<std::filesystem::path> library_folders(const std::filesystem::path& root = "/");

std::optional<SharedLibrary> open_library(const Platform& platform, const std::string& soname);

}  // namespace gpubench::nvidia
