// What runs inside a worker: one device, opened and watched, and the cases that the parent sends.
#pragma once

#include <memory>
#include <optional>

#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"
#include "runner/worker.hpp"
#include "system/monitor.hpp"

namespace gpubench {

struct OpenDevice {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Monitor> monitor;  // Null for a CPU, and without NVML.
};

// Throws UnusableDevice.
OpenDevice open_device(const Platform& platform, const DeviceInfo& device, const MonitorOptions& options);

// The task "cases". Its messages, where > goes to the worker:
//   > {device, profile, max_temp}     < {} or {unusable: why}
//   > {workload, params, path, id}    < {stage} any number of times, then {result, poisoned, overheated}
void serve_cases(Channel& parent, const Platform& platform);

// For a case that gave no measurement.
Result result_without_measurement(const Case& benchmark, const DeviceInfo& device, Status status, std::string reason);

}  // namespace gpubench
