// The CPU backend with a scripted clock and faults to plant.
#pragma once

#include <functional>
#include <memory>

#include "gpubench/backend.hpp"

namespace gpubench::testing {

struct Script {
  double now = 0;
  std::function<double()> routine_s = [] { return 1e-3; };  // How long the next routine takes.
  double share_between_marks = 1;                           // Of that time. The rest escapes the marks.
  double wait_for_turn_s = 0;                               // Before each batch, as on a shared card.
  // Changes the last element that an op writes to a tensor of this name.
  std::string victim;
  std::function<float(float)> damage;
  int damaged_plans = 1000;  // The first so many of `plans`.
  int plans = 1;
  std::function<Numerics(OpRef, int plan)> numerics;
  bool only_when_replayed = false;
  bool can_stop_replaying = false;
  std::function<void(const Graph&, Program&, RoutineId)> after_routine;
  int routines_run = 0;
};

std::unique_ptr<Backend> faulty_backend(Script& script);

}  // namespace gpubench::testing
