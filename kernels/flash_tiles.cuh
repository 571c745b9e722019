// What the two passes of fused attention are made of: tiles of 16-bit values in shared memory, and a warp's products
// of them on the tensor cores.
#pragma once

#include "kernels/instructions.cuh"
#include "kernels/product_loop.hpp"
#include "kernels/reduce.cuh"
#include "kernels/shared_memory.cuh"

namespace gpubench::kernels::flash {

inline constexpr int kWarps = 4, kThreads = kWarps * kWarpSize;
inline constexpr int kChunk = 8;  // The values in 16 bytes.

inline bool is_supported(DType type, std::int64_t head_dim, int compute_capability) {
  const int first = type == DType::f16 ? TuringFp16::kFirst : MmaBf16::kFirst;
  return (type == DType::f16 || type == DType::bf16) && head_dim % kChunk == 0 && head_dim <= 256 &&
         compiled_capability(compute_capability) >= first;
}

// Code for older cards has empty kernels.
template <class T>
__device__ constexpr bool is_compiled() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__ >= 10 * (std::is_same_v<T, __half> ? TuringFp16::kFirst : MmaBf16::kFirst);
#else
  return true;
#endif
}

__device__ inline unsigned lane_id() { return threadIdx.x % kWarpSize; }
// The shuffle tells the compiler that all lanes agree, so that what follows from this takes no lane's registers.
__device__ inline int warp_id() { return __shfl_sync(kWholeWarp, static_cast<int>(threadIdx.x / kWarpSize), 0); }

// exp2f spends three more instructions on results below 2^-126, which here may as well be zero.
__device__ inline float fast_exp2(float x) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return exp2f(x);
#endif
}

template <class T>
__device__ unsigned rounded_pair(float low, float high) {
  unsigned bits = 0;
  if constexpr (std::is_same_v<T, __half>) {
    const __half2 pair = __floats2half2_rn(low, high);
    memcpy(&bits, static_cast<const void*>(&pair), sizeof bits);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    memcpy(&bits, static_cast<const void*>(&pair), sizeof bits);
  }
  return bits;
}

// sums += a * b, as m16n8k16. Turing takes the two halves of k in turn.
template <class T>
__device__ void mma(const unsigned* a, const unsigned* b, float* sums) {
  if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    MmaBf16::apply(a, b, sums);
  } else {
#ifndef __CUDACC__
    if (simt::capability() >= MmaFp16::kFirst) return MmaFp16::apply(a, b, sums);
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    MmaFp16::apply(a, b, sums);
#else
    TuringFp16::apply(a, b, sums);
    TuringFp16::apply(a + 2, b + 1, sums);
#endif
  }
}

// A warp's [kRows, kColumns] in fp32, as mma leaves it. A lane has every eighth row, and in each the same two of every
// eight columns; four neighbouring lanes share a row.
template <int kRows, int kColumns>
struct Accumulator {
  static constexpr int kLaneRows = kRows / 8, kLaneColumns = kColumns / 4;
  float fragments[kRows / 16][kColumns / 8][4] = {};

  // Counting the lane's own rows and columns.
  __device__ float& operator()(int r, int c) { return fragments[r / 2][c / 2][r % 2 * 2 + c % 2]; }
  __device__ float operator()(int r, int c) const { return fragments[r / 2][c / 2][r % 2 * 2 + c % 2]; }
  __device__ static int row(int r) { return r * 8 + static_cast<int>(lane_id() / 4); }
  __device__ static int column(int c) { return c / 2 * 8 + c % 2 + static_cast<int>(lane_id() % 4 * 2); }

  __device__ void scale_row(int r, float factor) {
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) (*this)(r, c) *= factor;
  }
  __device__ void mask_row(int r, int first_masked) {
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
      if (c / 2 * 8 + c % 2 >= first_masked - column(0)) (*this)(r, c) = -INFINITY;
    }
  }
  __device__ void mask_row_before(int r, int first_kept) {
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
      if (c / 2 * 8 + c % 2 < first_kept - column(0)) (*this)(r, c) = -INFINITY;
    }
  }
};

// Rows of kDim values. The chunks of a row are swizzled, so that the same chunk of eight rows lies in all 32 banks.
template <class T, int kDim>
struct Tile {
  static constexpr int kSwizzled = kDim % 64 == 0 ? 8 : 4;  // Chunks that change places with each other.
  static constexpr int kRowsAtOnce = kThreads / kSwizzled;
  T* data;

  // `row` divides by 8, and `column` by 64.
  __device__ Tile from(int row, int column = 0) const { return {data + row * kDim + column}; }

  // The first two are constants after unrolling and the others the lane's, so that a few registers hold all addresses.
  // `first_row` divides by 8, and the two chunks share no bit.
  __device__ T* at(int first_row, int first_chunk, unsigned row, unsigned chunk) const {
    const unsigned own_bytes = row * kDim * 2 + (chunk ^ (row % 8 / (8 / kSwizzled))) * 16;
    return reinterpret_cast<T*>(reinterpret_cast<char*>(data) + (own_bytes ^ (first_chunk % kSwizzled * 16))) +
           (first_row * kDim + first_chunk / kSwizzled * kSwizzled * kChunk);
  }

  // The block starts to copy kRows rows. Past `rows` and `columns` come zeros. A thread asks for source(row, column)
  // with one column and every kRowsAtOnce-th row, in order.
  template <int kRows, class Source>
  __device__ void load_async(int rows, int columns, const Source& source) const {
    const int row = static_cast<int>(threadIdx.x / kSwizzled), chunk = static_cast<int>(threadIdx.x % kSwizzled);
    static_assert(kRows % kRowsAtOnce == 0);
#pragma unroll
    for (int r = 0; r < kRows; r += kRowsAtOnce) {
      const T* values = source(r + row, chunk * kChunk);
#pragma unroll
      for (int c = 0; c < kDim / kChunk; c += kSwizzled) {
        cp_async(at(r, c, row, chunk), values + c * kChunk, row < rows - r && chunk * kChunk < columns - c * kChunk);
      }
    }
  }

  // The same for rows that lie `stride` apart. Stepping one pointer takes the fewest registers.
  template <int kRows>
  __device__ void load_async(int rows, int columns, const T* first, unsigned stride) const {
    const T* next = first + (threadIdx.x / kSwizzled * stride + threadIdx.x % kSwizzled * kChunk);
    load_async<kRows>(rows, columns, [&](int /*row*/, int /*column*/) {
      const T* values = next;
      next += kRowsAtOnce * stride;
      return values;
    });
  }

  // A warp rounds its sums and writes each row to target(row). They pass through this tile, to leave 16 bytes at a
  // time.
  template <int kRows, int kColumns, class Target>
  __device__ void store(const Accumulator<kRows, kColumns>& sums, int rows, int columns, const Target& target) const {
    const unsigned lane = lane_id();
#pragma unroll
    for (int i = 0; i < kRows / 8 * kColumns / 8; ++i) {
      const int r = i / (kColumns / 8), c = i % (kColumns / 8);
      reinterpret_cast<unsigned*>(at(8 * r, c, lane / 4, 0))[lane % 4] =
          rounded_pair<T>(sums(r, 2 * c), sums(r, 2 * c + 1));
    }
    __syncwarp();
    const int chunk = static_cast<int>(lane % kSwizzled);
#pragma unroll
    for (int r = 0; r < kRows; r += kWarpSize / kSwizzled) {
      const int row = r + static_cast<int>(lane / kSwizzled);
      if (row >= rows) break;
      T* values = target(row) + chunk * kChunk;
#pragma unroll
      for (int c = 0; c < kColumns / kChunk; c += kSwizzled) {
        const uint4 bits = *reinterpret_cast<const uint4*>(at(0, c, row, chunk));
        if ((c + chunk) * kChunk < columns) __stwb(reinterpret_cast<uint4*>(values + c * kChunk), bits);
      }
    }
  }

  // The 16x16 square (m, k), as mma's A.
  __device__ void load_a(unsigned (&a)[4], int m, int k) const {
    ldmatrix(a, at(16 * m, 2 * k, lane_id() % 16, lane_id() / 16));
  }
  // As mma's B for two neighbouring eights of n, which counts the tile's rows.
  __device__ void load_b(unsigned (&b)[4], int n, int k) const {
    ldmatrix(b, at(16 * n, 2 * k, lane_id() / 16 * 8 + lane_id() % 8, lane_id() / 8 % 2));
  }
  // The same where k counts the tile's rows.
  __device__ void load_b_transposed(unsigned (&b)[4], int n, int k) const {
    ldmatrix_trans(b, at(16 * k, 2 * n, lane_id() % 16, lane_id() / 16));
  }
};

// Sixteen rows of a tile, kept in registers.
template <int kDim>
struct HeldRows {
  unsigned fragments[kDim / 16][4];

  template <class T>
  __device__ explicit HeldRows(Tile<T, kDim> tile) {
#pragma unroll
    for (int k = 0; k < kDim / 16; ++k) tile.load_a(fragments[k], 0, k);
  }
  __device__ void load_a(unsigned (&a)[4], int /*m*/, int k) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) a[i] = fragments[k][i];
  }
};

// sums += a * b, for one step of 16 along k. Each load of B serves all of the warp's rows.
template <class T, int kRows, int kColumns, class LoadB>
__device__ void multiply_step(Accumulator<kRows, kColumns>& sums, const unsigned (&a)[kRows / 16][4],
                              const LoadB& load_b) {
#pragma unroll
  for (int n = 0; n < kColumns / 16; ++n) {
    unsigned b[4];
    load_b(b, n);
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
      mma<T>(a[m], b, sums.fragments[m][2 * n]);
      mma<T>(a[m], b + 2, sums.fragments[m][2 * n + 1]);
    }
  }
}

// sums += left * right^T, where `left` is a Tile or HeldRows: scores.
template <int kRows, int kColumns, class Left, class T, int kDim>
__device__ void multiply_transposed(Accumulator<kRows, kColumns>& sums, const Left& left, Tile<T, kDim> right) {
#pragma unroll
  for (int k = 0; k < kDim / 16; ++k) {
    unsigned a[kRows / 16][4];
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) left.load_a(a[m], m, k);
    multiply_step<T>(sums, a, [&](unsigned(&b)[4], int n) { right.load_b(b, n, k); });
  }
}

// sums += weights * right, with the weights rounded to T. Two of mma's results side by side are laid out as its A.
template <int kRows, int kColumns, int kDepth, class T, int kDim>
__device__ void multiply(Accumulator<kRows, kColumns>& sums, const Accumulator<kRows, kDepth>& weights,
                         Tile<T, kDim> right) {
#pragma unroll
  for (int k = 0; k < kDepth / 16; ++k) {
    unsigned a[kRows / 16][4];
#pragma unroll
    for (int i = 0; i < kRows / 16 * 4; ++i) {
      const int r = i / 4 * 2 + i % 2, c = 4 * k + i % 4 / 2 * 2;
      a[i / 4][i % 4] = rounded_pair<T>(weights(r, c), weights(r, c + 1));
    }
    multiply_step<T>(sums, a, [&](unsigned(&b)[4], int n) { right.load_b_transposed(b, n, k); });
  }
}

}  // namespace gpubench::kernels::flash
