// What the decoders' caches of keys and values have in common.
#pragma once

#include <cstdint>

namespace gpubench::workloads {

// The rows that a sequence of `length` tokens needs. Its last token is only picked, never cached.
constexpr std::int64_t cache_capacity(std::int64_t length) {
  constexpr std::int64_t kGranule = 32;  // Matrix libraries want lengths that divide by a small power of two.
  return (length - 1 + kGranule - 1) / kGranule * kGranule;
}

}  // namespace gpubench::workloads
