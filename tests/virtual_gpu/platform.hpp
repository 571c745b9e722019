// The machine around the virtual cards: their libraries, the virtual clock, and a proc/ and sys/ to match.
#pragma once

#include "gpubench/platform.hpp"

namespace gpubench::virtual_gpu {

// The first process writes proc/ and sys/ to a temporary folder and names it in GPUBENCH_VIRTUAL_ROOT, where its
// workers find it. A test may set that variable to a folder of its own.
Platform virtual_platform();

const char* driver_version();

}  // namespace gpubench::virtual_gpu
