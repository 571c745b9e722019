// Declarations and small rules that several workloads share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/params.hpp"

namespace gpubench::workloads {

Parameter integer_parameter(std::string name, std::int64_t fallback, std::string help, std::int64_t max,
                            std::int64_t min = 1);
// The first choice is the default.
Parameter choice_parameter(std::string name, std::vector<std::string> choices, std::string help);
// `graph`: false asks for plain launches.
Parameter graph_parameter();

std::uint64_t seed_of(const Case& benchmark);

// Data is taken to come from memory when there is this many times more of it than the cache holds.
inline constexpr std::int64_t kCacheMultiple = 4;

}  // namespace gpubench::workloads
