// What is in this machine, as the drivers found it.
#pragma once

#include <string>
#include <vector>

#include "gpubench/driver.hpp"
#include "results/result_file.hpp"

namespace gpubench::devices {

struct Machine {
  results::HostInfo host;
  std::vector<Survey> surveys;  // In the order of drivers(), so the CPU's is last.

  const DeviceInfo& cpu() const { return surveys.back().devices.front().info; }
  std::vector<Survey::Device> gpus() const;  // Usable or not.
  std::string problem() const;               // Why the first driver can open no GPU.
  // Adds to the problem of each unusable card the id under which another driver can run it.
  void point_to_twins();
};

// A file with all but its results: the time, build, host and devices.
results::ResultFile new_result_file(const Machine& machine, const std::vector<DeviceInfo>& devices);
std::string utc_now();  // As in its `started`.

}  // namespace gpubench::devices
