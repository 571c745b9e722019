// What a run would do, found without touching a device.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpubench/device.hpp"
#include "runner/runner.hpp"

namespace gpubench::runner {

// Each case on each device, with the memory that it needs there and a rough duration, in one of `run`'s formats.
std::string dry_run(const std::vector<Task>& tasks, const std::vector<DeviceInfo>& devices, const RunOptions& options,
                    std::string_view format);

}  // namespace gpubench::runner
