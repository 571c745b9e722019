// What the ops that stress a device share with their kernels. Kernels include this: C++17.
#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"
#include "gpubench/seeded.hpp"

namespace gpubench {

// The arithmetic of a ProductLoop.
struct LoopUnit {
  static constexpr int kTile = 32;
  static constexpr int kStarts = 8;  // Tiles start from different values, so that no compiler can do one for all.
  Precision precision = Precision::fp32;
  bool tensor_cores = false;  // Or else fused multiply-add, which for int8 is dp4a.
  bool fp16_sum = false;

  // The length of each sum: two of the newest instruction's.
  GPUBENCH_HOST_DEVICE constexpr int depth() const {
    const bool one_byte = precision == Precision::fp8 || precision == Precision::int8;
    if (!tensor_cores) return one_byte ? 8 : 2;
    if (precision == Precision::fp64) return 8;
    return one_byte ? 64 : precision == Precision::tf32 ? 16 : 32;
  }
};

// What a memory test stores in each 64-bit cell.
struct MemoryPattern {
  enum class Kind : std::uint8_t { none, address, constant, random };
  Kind kind = Kind::none;
  bool inverted = false;

  explicit GPUBENCH_HOST_DEVICE constexpr operator bool() const { return kind != Kind::none; }
  GPUBENCH_HOST_DEVICE constexpr std::uint64_t operator()(std::uint64_t key, std::int64_t cell) const {
    const std::uint64_t address = static_cast<std::uint64_t>(cell) * 8;
    const std::uint64_t bits = kind == Kind::random ? seeded_bits(key, cell) : kind == Kind::address ? address : key;
    return inverted ? ~bits : bits;
  }
};

// The layout of an i64 [4] tensor that starts as zeros, and to which checks of 32-bit words add what they find.
struct Tally {
  static constexpr std::int64_t kFields = 4;
  unsigned long long checked = 0, wrong = 0;
  unsigned long long last_wrong = 0;  // The highest index of a wrong word.
  unsigned long long wrong_bits = 0;  // Each bit that was wrong in any word.

  GPUBENCH_HOST_DEVICE constexpr void note(unsigned long long index, std::uint32_t difference) {
    if (difference == 0) return;
    ++wrong;
    last_wrong = index > last_wrong ? index : last_wrong;
    wrong_bits |= difference;
  }
};

}  // namespace gpubench
