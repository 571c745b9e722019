// One external case, from its command to its result.
#pragma once

#include <functional>
#include <string>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"

namespace gpubench::tools {

// Asked many times a second while the command runs, with the number of the repeat. Any answer but "" ends the case.
using Supervisor = std::function<std::string(int repeat)>;

struct ExternalOutcome {
  Result result;
  std::string last_words;  // Of a command that failed. They may hold paths, so they are for the log alone.
};

// For a process of its own: it reaps every child, and its environment must already select the device.
ExternalOutcome measure_external(const Case& benchmark, const DeviceInfo& device, const Supervisor& supervise);

}  // namespace gpubench::tools
