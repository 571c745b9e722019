// The generator behind every weight and input (docs/method.md). It has no state, so any thread of any
// device can compute any element. Kernels include this: C++17.
#pragma once

#include <cstdint>
#include <string_view>

#include "gpubench/dtype.hpp"

namespace gpubench {

inline constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

constexpr std::uint64_t stream_key(std::uint64_t seed, std::string_view name) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char byte : name) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return hash ^ (seed * kGoldenRatio);
}

// splitmix64
GPUBENCH_HOST_DEVICE constexpr std::uint64_t seeded_bits(std::uint64_t key, std::int64_t index) {
  std::uint64_t z = key + (static_cast<std::uint64_t>(index) + 1) * kGoldenRatio;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// Element i is u * scale + shift for a uniform u in [-1, 1), or an integer below `bound` if that is set.
struct Seeded {
  std::uint64_t key = 0;
  double scale = 1;
  double shift = 0;
  std::int32_t bound = 0;
  bool binary = false;  // u counts as 1 if it is above zero, else as 0.

  static constexpr Seeded constant(double value) { return {0, 0, value, 0}; }

  // The same values, from element `count` on.
  constexpr Seeded skipping(std::int64_t count) const {
    return {key + static_cast<std::uint64_t>(count) * kGoldenRatio, scale, shift, bound, binary};
  }

  // For i8 and i32 tensors. Without a bound the real value is cut toward zero.
  GPUBENCH_HOST_DEVICE constexpr std::int32_t integer(std::int64_t index) const {
    if (bound == 0) return static_cast<std::int32_t>(exact(index));
    return static_cast<std::int32_t>(seeded_bits(key, index) % static_cast<std::uint64_t>(bound));
  }
  // For f64 tensors.
  GPUBENCH_HOST_DEVICE constexpr double exact(std::int64_t index) const {
    const float u = static_cast<float>(static_cast<std::int32_t>(seeded_bits(key, index) >> 40)) * 0x1p-23F - 1;
    return (binary ? static_cast<float>(u > 0) : u) * scale + shift;
  }
  // For all other types, which round or quantize this value.
  GPUBENCH_HOST_DEVICE constexpr float real(std::int64_t index) const { return static_cast<float>(exact(index)); }
};

}  // namespace gpubench
