// What the cards' sensors know of their settings and health, before the probes and after them. It belongs in a
// worker, so that a driver which hangs cannot take `doctor` with it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpubench/driver.hpp"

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

}  // namespace gpubench::doctor
