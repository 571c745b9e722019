// The JSON Schema of suite files, from the parameter declarations.
#pragma once

#include <string>

namespace gpubench::suite {

// In draft 7, which editors know best.
std::string suite_schema();

}  // namespace gpubench::suite
