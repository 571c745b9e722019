// A case of the workload `external`: what its keys mean, and the command that they come to.
#pragma once

#include <string>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/params.hpp"
#include "tools/tool.hpp"

namespace gpubench::tools {

bool is_external(const Case& benchmark);

// Checks the keys against each other. Of the words, which may hold paths and secrets, the params keep only the
// program's name and a digest. Throws BadInput.
void resolve_external(Case& benchmark);

// Null for a command with a pattern or a pointer.
const Tool* tool_of(const Case& benchmark);

// With the program's path first. Throws Unsupported if that is not installed, or a tool lacks an argument.
Words command_of(const Case& benchmark, bool on_gpu);
// As a shell would take it, for a person to judge.
std::string shown_command(Words words);
std::string shown_command(const Case& benchmark, bool on_gpu);

}  // namespace gpubench::tools
