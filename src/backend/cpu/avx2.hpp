// Pieces that the AVX2 dot products share. For x86-64 only.
#pragma once

#include <immintrin.h>

#include "backend/cpu/parallel.hpp"

namespace gpubench::cpu {

GPUBENCH_AVX2 inline float sum_of_lanes(__m256 lanes) {
  const __m128 four = _mm256_castps256_ps128(lanes) + _mm256_extractf128_ps(lanes, 1);
  const __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

}  // namespace gpubench::cpu
