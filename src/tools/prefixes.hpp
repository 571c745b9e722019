// What forums, CI services, containers and launchers put before each line of a program's output.
#pragma once

#include <string>
#include <string_view>

namespace gpubench::tools {

// Without quote marks, timestamps, labels of ranks or containers, and blank lines. With `sort_by_label`, the lines of
// each rank or container are brought together, as each ran a program of its own. Throws BadInput past kMaxLines.
std::string without_prefixes(std::string_view plain, bool sort_by_label);

}  // namespace gpubench::tools
