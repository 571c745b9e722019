// One external case, from its command to its result.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"
#include "tools/child.hpp"

namespace gpubench::tools {

// Asked many times a second while the command runs, with the stage to show. Any answer but "" ends the case.
using Supervisor = std::function<std::string(std::string_view stage)>;

struct ExternalOutcome {
  Result result;
  std::string last_words;  // Of a command that failed. They may hold paths, so they are for the log alone.
};

// The ends of both streams.
std::string last_words_of(const std::string& out, const std::string& err);
// How it ended, with the kind of error that `printed` tells of: "exited with status 1 (it ran out of memory)".
std::string problem_of(const ChildOutput& child, std::string_view printed);

// For a process of its own: it reaps every child, and its environment must already select the device.
ExternalOutcome measure_external(const Case& benchmark, const DeviceInfo& device, const Supervisor& supervise);

}  // namespace gpubench::tools
