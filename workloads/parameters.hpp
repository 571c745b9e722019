// Declarations and small rules that several workloads share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/params.hpp"
#include "gpubench/workload.hpp"

namespace gpubench {

Parameter integer_parameter(std::string name, std::int64_t fallback, std::string help, std::int64_t max,
                            std::int64_t min = 1);
// The first choice is the default.
Parameter choice_parameter(std::string name, std::vector<std::string> choices, std::string help);
// `graph`: false asks for plain launches.
Parameter graph_parameter();

std::uint64_t seed_of(const Case& benchmark);

// Data is taken to come from memory when there is this many times more of it than the cache holds.
inline constexpr std::int64_t kCacheMultiple = 4;

// How many copies of its buffers an iteration of `bytes` must take turns on to find none of them in the cache.
std::int64_t copies_to_defeat_cache(const DeviceInfo& device, std::int64_t bytes);
// Adds a note if even that many copies fit in the cache, and says whether it did.
bool note_if_cached(Job& job, const DeviceInfo& device, std::int64_t bytes);

}  // namespace gpubench
