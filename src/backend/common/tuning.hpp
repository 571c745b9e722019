// Finds the fastest of an op's plans, in as few runs as the differences allow.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "gpubench/backend.hpp"

namespace gpubench::common {

// The seconds that one run of a plan takes, or nothing if it is refused.
using TimePlan = std::function<std::optional<double>(std::size_t plan)>;

// Fastest first, without those that were refused. Every plan is timed warm, unless the op takes seconds however it is
// run: then those that were not tried come last, in the given order.
std::vector<std::size_t> rank_plans(const std::vector<std::size_t>& plans, const TimePlan& time);

// Runs the race on inputs that are typical of the op's later runs, and then puts back those of its first.
void with_typical_inputs(Program& program, const Graph& graph, const Op& op, const std::function<void()>& race);

}  // namespace gpubench::common
