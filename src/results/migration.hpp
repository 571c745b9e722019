// Files of the first release say in words and suffixes what is now typed. Only this reads meaning out of them.
#pragma once

#include "gpubench/result.hpp"

namespace gpubench::results {

// Fills in the cause, the headline's unit and direction, and the kinds of warnings, where the file had none.
void migrate(Result& result);

}  // namespace gpubench::results
