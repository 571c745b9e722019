// YAML as the same tree that JSON gives.
#pragma once

#include <string>

#include "io/json.hpp"

namespace gpubench::suite {

// Aliases and merge keys are expanded, and every scalar but null stays text. Bad syntax, a duplicate key or a limit
// passed is BadInput that names the line, but not the file.
io::Json parse_yaml(const std::string& text);

}  // namespace gpubench::suite
