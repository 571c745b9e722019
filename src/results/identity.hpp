// When two results are the same case.
#pragma once

#include <string>
#include <string_view>

#include "gpubench/params.hpp"

namespace gpubench::results {

// False for a case's seed, its limits, and what a suite tells the gate.
bool defines_work(std::string_view workload, std::string_view parameter);

// Equal exactly when the workload and the parameters that define the work agree, in any order. A parameter that is
// absent, as in a file from before it was added, has its default. It is a key, not for showing.
std::string identity_of(std::string_view workload, const Params& params);

}  // namespace gpubench::results
