// The command line.
#pragma once

#include "gpubench/platform.hpp"

namespace gpubench {

// Returns the exit status.
int run_cli(int argc, char** argv, const Platform& platform);

}  // namespace gpubench
