// The real machine: its shared libraries, clock, /proc and /sys.
#pragma once

#include "gpubench/platform.hpp"

namespace gpubench {

Platform native_platform();

}  // namespace gpubench
