// Where NVIDIA's libraries may be, beyond the loader's own search (docs/install.md).
#pragma once

#include <filesystem>
#include <vector>

namespace gpubench::system {

// In the order to try them, and only those that exist. `root` holds usr/ and opt/.
std::vector<std::filesystem::path> library_folders(const std::filesystem::path& root = "/");

}  // namespace gpubench::system
