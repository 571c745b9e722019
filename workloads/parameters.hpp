// Declarations and small rules that several workloads share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/params.hpp"

namespace gpubench::workloads {

inline const auto kGraph =
    flag_parameter("graph", true, "Replay each step as a captured graph; false launches op by op").as_quiet();

// The first choice is the default.
inline Key<Precision> dtype_parameter(std::vector<std::string> choices, std::string help) {
  return choice_parameter<Precision>("dtype", std::move(choices), std::move(help)).as_bare();
}

inline std::uint64_t seed_of(const Case& benchmark) { return static_cast<std::uint64_t>(benchmark.params[kSeed]); }

// For a title: gives the value and erases it.
template <class T>
T take(Params& params, const Key<T>& key) {
  T value = params[key];
  params.erase(key);
  return value;
}

// Data is taken to come from memory when there is this many times more of it than the cache holds.
inline constexpr std::int64_t kCacheMultiple = 4;

}  // namespace gpubench::workloads
