// What this binary was built from.
#pragma once

#include <string>

#include "results/result_file.hpp"

namespace gpubench::results {

// Without the libraries, whose versions are known only once they are open. CMake writes this function.
BuildInfo build_info();

// "gpubench 0.1.0 (commit 0e1d0b9, GNU 12.2.0, ARCHITECTURES)"
std::string version_text();

}  // namespace gpubench::results
