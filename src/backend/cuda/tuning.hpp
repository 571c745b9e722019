// Finds the fastest of an op's plans, in as few runs as the differences allow.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace gpubench::cuda {

// The seconds that one run of a plan takes, or nothing if it is refused.
using TimePlan = std::function<std::optional<double>(std::size_t plan)>;

// Fastest first, without those that were refused. Every plan is timed warm, unless the op takes seconds however it is
// run: then those that were not tried come last, in the given order.
std::vector<std::size_t> rank_plans(const std::vector<std::size_t>& plans, const TimePlan& time);

}  // namespace gpubench::cuda
