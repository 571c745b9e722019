// Results are posted, so they keep only the last name of a path.
#pragma once

#include <string>

#include "gpubench/params.hpp"
#include "gpubench/result.hpp"

namespace gpubench::runner {

// Cuts down each absolute path. `known` is one that may hold spaces.
std::string without_folders(std::string text, const std::string& known = "");
// The same, in all of a result's text that can quote the user or a library.
void hide_folders(Result& result, const Case& benchmark);

}  // namespace gpubench::runner
