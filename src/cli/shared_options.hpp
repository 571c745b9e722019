// What `inspect` shares with `burn` and `doctor`. Both throw BadInput.
#pragma once

#include "burn/burn.hpp"
#include "cli/command.hpp"
#include "doctor/examine.hpp"

namespace gpubench::cli {

// From --duration and --memory.
burn::Options burn_options(const Arguments& arguments);
// From --device, --expect and --max-temp.
doctor::Examination examination_of(const Arguments& arguments);

}  // namespace gpubench::cli
