// `run --concurrent`: devices that each run a case by themselves, at the same time.
#pragma once

#include <string>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::runner {

// Gives each result its device's figure alone, from the last of `earlier` with that id, and the total of all.
void compare_with_alone(std::vector<Result>& results, const std::string& alone_id, const std::vector<Result>& earlier);

}  // namespace gpubench::runner
