// One way to run an op. A backend lowers each op to a list of these.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

#include "gpubench/ops.hpp"

namespace gpubench::common {

// Of several, the program times each on the first run and keeps the fastest, so an op that reads what it changes in
// place must have exactly one. `Bindings` is what the backend shows a plan when it runs: addresses and a queue.
template <class Bindings>
struct Plan {
  std::string name;  // Unique among the op's plans, and the same for ops with the same signature.
  // Only queues work, as it may be recorded for replay. Throws PlanRefused if a library declines.
  std::function<void(const Bindings&)> launch;
  std::int64_t workspace_bytes = 0;
  std::int64_t state_bytes = 0;
  std::function<void(const Bindings&)> prepare;  // Optional: fills the state, once and outside any recording.
  bool library = false;      // Set where a library's algorithm does the product, and not a kernel of ours.
  bool last_resort = false;  // Too slow to be worth timing: used only when the other plans have failed.
  Numerics numerics;
  std::string warning;  // For the result, if this plan is chosen and understates the card.
};

// A library or the device declined a plan. Another plan may do.
struct PlanRefused : std::runtime_error {
  explicit PlanRefused(const std::string& reason, bool for_memory = false)
      : runtime_error(reason), out_of_memory(for_memory) {}
  bool out_of_memory;
};

}  // namespace gpubench::common
