// What the cards' sensors know of their settings and health, before the probes and after them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpubench/driver.hpp"
#include "runner/worker.hpp"

namespace gpubench::doctor {

using CardFacts = std::map<std::string, Params>;  // By the device's id.

class CardWatch {
 public:
  // Make it before loading the cards: it reads their idle state, and the driver's earlier events are lost.
  CardWatch(const Platform& platform, const std::vector<DeviceInfo>& cards);

  const CardFacts& facts_before() const { return before_; }
  // Those, and what has happened since.
  CardFacts facts_after();

 private:
  std::map<std::string, std::shared_ptr<Sensors>> sensors_;
  CardFacts before_;
};

// The worker's task "watch", so that a driver which hangs cannot take `doctor` with it. It is sent the cards and
// answers with the facts before, then is sent anything and answers with the facts after.
void serve_watch(runner::Channel& parent, const Platform& platform);

}  // namespace gpubench::doctor
