// What runs inside a worker: one device, opened and watched, and the cases that the parent sends.
#pragma once

#include <optional>

#include "devices/registry.hpp"
#include "process/parent.hpp"

namespace gpubench::runner {

class CaseServer {
 public:
  CaseServer(process::Parent& parent, const Platform& platform) : parent_(parent), platform_(platform) {}

  // Opened or Unusable.
  process::Reply open(const process::Open& request);
  process::Finished run(const process::RunCase& request);

 private:
  process::Finished run_graph(const process::RunCase& request, const DeviceInfo& info, devices::OpenDevice& device);

  process::Parent& parent_;
  const Platform& platform_;
  process::Open opened_;
  std::optional<devices::OpenDevice> device_, host_;
};

// The result of a case that gave no measurement.
Result unmeasured(const Case& benchmark, const DeviceInfo& device, Status status, const process::Failure& why);

}  // namespace gpubench::runner
