// One device's burn-in, inside its worker.
#pragma once

#include "gpubench/platform.hpp"
#include "runner/worker.hpp"

namespace gpubench::burn {

// The task "burn". Its messages, where > goes to the worker:
//   > {device, dtype, duration, memory, max_temp}   < {unusable: why}, or {} while it prepares and then {ready}
//   > {}, to start                                  < {result}, the verdict so far, twice a second
//   > {}, only to stop early                        < {result, last}, which may also come in place of {ready}
void serve_burn(runner::Channel& parent, const Platform& platform);

}  // namespace gpubench::burn
