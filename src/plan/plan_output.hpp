// A plan as `gpubench plan` prints it.
#pragma once

#include <string>
#include <string_view>

#include "plan/plan.hpp"

namespace gpubench::plan {

// `format` is the value of --format. `verbose` adds each figure's range and source.
std::string format_plan(const Question& question, const Plan& plan, std::string_view format, bool verbose);

}  // namespace gpubench::plan
