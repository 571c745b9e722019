// The workload `burn`: sustained, checked load on one device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "devices/registry.hpp"
#include "process/parent.hpp"

namespace gpubench::burn {

struct Options {
  Precision precision = Precision::fp32;
  double duration_s = 0;
  double timeout_s = 120;                    // Without a word from the worker.
  std::optional<std::int64_t> memory_bytes;  // If absent, all that is free on a GPU and 1 GiB on the CPU.
};

Case make_case(const Options& options);
inline bool is_burn(const Result& result) { return result.workload == "burn"; }

// In a worker. It waits for the other ranks, so that the power supply carries them all for the whole time, and then
// sends the verdict so far twice a second.
process::Finished run(const Case& benchmark, const DeviceInfo& info, devices::OpenDevice& device,
                      process::Parent& parent, const Platform& platform);

Result untested(const Case& benchmark, const DeviceInfo& device);
// Fails the result, keeping its series, the faults that it already has, and the first one's cause.
void add_fault(Result& result, Cause cause, const std::string& fault);

}  // namespace gpubench::burn
