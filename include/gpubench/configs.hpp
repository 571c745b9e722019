// The files under configs/, embedded in the binary.
#pragma once

#include <span>
#include <string_view>

namespace gpubench {

struct ConfigFile {
  std::string_view folder;  // "suites"
  std::string_view name;    // Without its extension: "quick"
  std::string_view text;
};

std::span<const ConfigFile> config_files();

}  // namespace gpubench
