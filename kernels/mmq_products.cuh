// A warp's int8 product of 16 rows of weights with 16 tokens over 32 columns, from tiles in shared memory whose rows
// lie `stride` apart. Both ways leave the sums as mma.m16n8 does: for each 8 tokens, lane 4 g + t has tokens 2t and
// 2t + 1 of row g, and then of row g + 8. `add_half` takes one half of the columns.
#pragma once

#include "kernels/instructions.cuh"
#include "kernels/mmq.hpp"
#include "kernels/quantize.cuh"
#include "kernels/shared_memory.cuh"

namespace gpubench::kernels {

// For an integer sum that began at the bits of kRounder, which spares its conversion. A scale has so few bits that its
// product with kRounder is exact.
__device__ inline float scaled(int dot, float scale) { return fmaf(__int_as_float(dot), scale, -kRounder * scale); }

struct MmaProduct {
  static constexpr int kFirst = kFirstWithMmaMmq, kLast = 1000, kMostBlocksPerSm = 3;
  struct Weights {
    unsigned words[4];  // [half][8 rows]
  };
  struct Tokens {
    unsigned words[4];  // [8 tokens][half]
  };

  __device__ static bool has_m16() {
#ifdef __CUDA_ARCH__
    return __CUDA_ARCH__ >= 800;
#elif defined(__CUDACC__)
    return false;
#else
    return simt::capability() >= 80;
#endif
  }

  __device__ static void load(Weights& to, const uint4* corner, int stride, int lane) {
    ldmatrix(to.words, corner + lane % 16 * stride + lane / 16);
  }
  // Gives every word of each half of row g (0) or g + 8 (1) the same value.
  __device__ static void fill(Weights& to, int row, unsigned early, unsigned late) {
    to.words[row] = early;
    to.words[2 + row] = late;
  }
  __device__ static void load(Tokens& to, const uint4* corner, int stride, int lane) {
    ldmatrix(to.words, corner + (lane % 8 + lane / 16 * 8) * stride + lane / 8 % 2);
  }

  __device__ static void add_half(const Weights& weights, const Tokens& x, int eight, int half, int (&sums)[4]) {
    const unsigned *a = weights.words + 2 * half, *b = x.words + 2 * eight + half;
    if (has_m16()) return MmaInt8K16::apply(a, b, sums);
    TuringInt8::apply(a, b, sums);
    TuringInt8::apply(a + 1, b, sums + 2);
  }
  __device__ static void add(const Weights& weights, const Tokens& x, int eight, int (&sums)[4]) {
    if (has_m16()) return MmaInt8::apply(weights.words, x.words + 2 * eight, sums);
    add_half(weights, x, eight, 0, sums);
    add_half(weights, x, eight, 1, sums);
  }
};

struct Dp4aProduct {
  static constexpr int kFirst = kFirstWithDp4aMmq, kLast = kLastWithDp4aMmq;
  static constexpr int kMostBlocksPerSm = 2;  // Its operands take more registers.
  struct Weights {
    uint4 halves[2][2];  // [row][half]
  };
  struct Tokens {  // Read where they are used, as 16 of them would take too many registers.
    const uint4* first;
    int stride;
  };

  __device__ static void load(Weights& to, const uint4* corner, int stride, int lane) {
#pragma unroll
    for (int i = 0; i < 4; ++i) to.halves[i / 2][i % 2] = corner[(lane / 4 + i / 2 * 8) * stride + i % 2];
  }
  __device__ static void fill(Weights& to, int row, unsigned early, unsigned late) {
    to.halves[row][0] = {early, early, early, early};
    to.halves[row][1] = {late, late, late, late};
  }
  __device__ static void load(Tokens& to, const uint4* corner, int stride, int lane) {
    to = {corner + lane % 4 * 2 * stride, stride};
  }

  __device__ static void add_half(const Weights& weights, const Tokens& x, int eight, int half, int (&sums)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint4 w = weights.halves[i / 2][half], q = x.first[(8 * eight + i % 2) * x.stride + half];
      const int a[] = {static_cast<int>(w.x), static_cast<int>(w.y), static_cast<int>(w.z), static_cast<int>(w.w)};
      const int b[] = {static_cast<int>(q.x), static_cast<int>(q.y), static_cast<int>(q.z), static_cast<int>(q.w)};
#pragma unroll
      for (int word = 0; word < 4; ++word) Dp4a::apply(a + word, b + word, sums + i);
    }
  }
  __device__ static void add(const Weights& weights, const Tokens& x, int eight, int (&sums)[4]) {
    add_half(weights, x, eight, 0, sums);
    add_half(weights, x, eight, 1, sums);
  }
};

}  // namespace gpubench::kernels
