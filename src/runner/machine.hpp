// Surveys the machine. A worker asks each GPU driver, so that the calling process starts no vendor's runtime and
// survives one that hangs.
#pragma once

#include "devices/choice.hpp"
#include "runner/worker.hpp"

namespace gpubench::runner {

devices::Machine inspect_machine(const Platform& platform, devices::Look look);

// The worker's task "survey". It answers twice: with the survey, and again once that has the optional libraries.
void serve_survey(Channel& parent, const Platform& platform);

}  // namespace gpubench::runner
