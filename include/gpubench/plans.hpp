// An op may have several plans, or ways to run: library algorithms and kernels of our own. This names them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace gpubench {

struct PlanId {
  std::string op, name;
  bool library = false;  // A library's algorithm. Else a kernel of gpubench does some or all of the work.
};

// A plan that a case had to do without.
struct DroppedPlan {
  enum class Cause : std::uint8_t { refused, wrong_answer, fault, hang };

  PlanId plan;
  Cause cause = Cause::refused;
  std::string detail;
};

// Told which plan is to blame if the device faults or hangs from now on, and told nothing once none is.
using PlanObserver = std::function<void(const std::optional<PlanId>&)>;

}  // namespace gpubench
