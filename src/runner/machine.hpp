// Surveys the machine. A worker asks each GPU driver, so that the calling process starts no vendor's runtime and
// survives one that hangs.
#pragma once

#include "devices/choice.hpp"
#include "process/messages.hpp"

namespace gpubench::runner {

// Asks no further driver once it has the devices that are named.
devices::Machine inspect_machine(const Platform& platform, devices::Look look,
                                 const devices::DeviceChoice& choice = {});

// The worker's part.
Survey survey(const Platform& platform, const process::SurveyDriver& request);

}  // namespace gpubench::runner
