// A burn-in: sustained, checked load on all chosen devices at once, each in a worker of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"

namespace gpubench::burn {

struct BurnOptions {
  Precision precision = Precision::fp32;
  double duration_s = 0;
  std::optional<std::int64_t> memory_bytes;  // If absent, all that is free on a GPU and 1 GiB on the CPU.
  std::optional<double> max_temperature_c;
  double timeout_s = 0;  // Without a word from a worker.
};

// Gives one result for each device: ok is sound so far, failed is a fault, and skipped is not tested. `watch` sees
// them several times a second. Ctrl-C ends it early. Throws UnusableDevice if none of the devices opens.
std::vector<Result> burn_devices(const std::vector<DeviceInfo>& devices, const BurnOptions& options,
                                 const std::function<void(const std::vector<Result>&)>& watch);

Result untested(const DeviceInfo& device, const BurnOptions& options, std::string reason);
// Fails the result, keeping its series and the faults that it already has.
void add_fault(Result& result, const std::string& fault);

}  // namespace gpubench::burn
