// The real machine: its shared libraries, clock, /proc and /sys.
#pragma once

#include "gpubench/platform.hpp"

namespace gpubench::system {

Platform native_platform();

}  // namespace gpubench::system
