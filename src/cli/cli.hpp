// The command line.
#pragma once

#include <functional>

#include "gpubench/platform.hpp"

namespace gpubench::cli {

// Returns the exit status.
int run_cli(int argc, char** argv, const Platform& platform);

// What the action returns, or the status for what it throws, which is logged.
int exit_status_of(const std::function<int()>& action);

}  // namespace gpubench::cli
