// What NVML knows of a card's settings and health, before the probes and after them.
#pragma once

#include <memory>

#include "gpubench/params.hpp"
#include "gpubench/platform.hpp"
#include "runner/worker.hpp"
#include "system/nvml.hpp"

namespace gpubench::doctor {

class CardWatch {
 public:
  // Make it before loading the card: it reads the idle state, and earlier Xid events are lost.
  explicit CardWatch(system::NvmlCard card);

  const Params& facts_before() const { return before_; }
  // Those, and what has happened since.
  Params facts_after() const;

 private:
  system::NvmlCard card_;
  Params before_;
  std::shared_ptr<system::nvml::OpaqueEventSet> xid_events_;  // Null if the driver gives none.
};

// The worker's task "watch", so that a driver which hangs cannot take `doctor` with it. Where > goes to the worker:
//   > {device id: PCI address, ...}   < {"software": facts, device id: facts, ...}
//   > {}                              < the same again, after the probes
void serve_watch(runner::Channel& parent, const Platform& platform);

}  // namespace gpubench::doctor
