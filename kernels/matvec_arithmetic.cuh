// The two ways in which matvec holds x in shared memory and multiplies weights with it.
//
// A Step is the columns of one row of x that a warp covers with one chunk per lane. They are stored in the order
// in which the lanes want them, so reads have no bank conflicts whatever the format.
// `stage` is called by whole warps, each lane with the next eight columns; lanes past the end are not `inside`.
// `multiply` adds the products of one chunk from each of W rows of weights with every row of x.
#pragma once

#include "kernels/quantize.cuh"
#include "kernels/weight_formats.cuh"

namespace gpubench::kernels {

// fp32 multiply-adds. With `Quantize`, on the values that the int8 arithmetic would use: cards without dp4a
// multiply floats several times faster than integers.
template <class WeightFormat, bool Quantize>
struct FloatArithmetic {
  using Format = WeightFormat;
  static constexpr int kQuads = Format::kPieceColumns / 4;
  struct Step {
    float4 x[Format::kPieces][kQuads][kWarpSize + 1];  // The padding spreads the writes over the banks.
  };

  __device__ static void stage(Step& step, unsigned column, const Vec8& values, bool inside) {
    Vec8 x = values;
    if constexpr (Quantize) {
      const QuantizedVec8 block = quantize_vec8(x);
#pragma unroll
      for (int i = 0; i < kVec8; ++i) x.item[i] = block.q.item[i] * block.d;
    }
    if (!inside) return;
#pragma unroll
    for (int i = 0; i < kVec8; i += 4) {
      const Place place = place_of<Format>(column + i);
      step.x[place.piece][place.column / 4][place.chunk] = {x.item[i], x.item[i + 1], x.item[i + 2], x.item[i + 3]};
    }
  }

  template <int W, int Rows>
  __device__ static void multiply(const typename Format::Raw (&raw)[W], const Step* steps, unsigned lane, int rows,
                                  float (&sums)[Rows][W]) {
#pragma unroll
    for (int i = 0; i < Format::kPieces * kQuads; ++i) {
      float4 weights[W];
#pragma unroll
      for (int w = 0; w < W; ++w) weights[w] = Format::quad(Format::piece(raw[w], lane, i / kQuads), i % kQuads);
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        if (row >= rows) break;
        const float4 x = steps[row].x[i / kQuads][i % kQuads][lane];
#pragma unroll
        for (int w = 0; w < W; ++w) {
          const float4 v = weights[w];
          sums[row][w] = fmaf(v.w, x.w, fmaf(v.z, x.z, fmaf(v.y, x.y, fmaf(v.x, x.x, sums[row][w]))));
        }
      }
    }
  }
};

// dp4a on the integers of a piece. The sum of x's integers accounts for the weights' offset.
template <class WeightFormat>
struct Int8Arithmetic {
  using Format = WeightFormat;
  struct Step {
    Pack<std::uint32_t> q[Format::kPieces][kWarpSize];
    float d[Format::kPieces][kWarpSize];
    __half sum[Format::kPieces][kWarpSize];  // Exact, and small enough for 8 rows of 4096 to fit in 48 KiB.
  };

  __device__ static void stage(Step& step, unsigned column, const Vec8& x, bool inside) {
    const QuantizedVec8 block = quantize_vec8(x);
    const uint2 words = bytes_of(block);
    const float sum = warp_reduce(sum_of(block.q), Sum{}, 2);
    if (!inside) return;
    const Place place = place_of<Format>(column);
    step.q[place.piece][place.chunk].item[place.column / 4] = words.x;
    step.q[place.piece][place.chunk].item[place.column / 4 + 1] = words.y;
    if (place.column != 0) return;
    step.d[place.piece][place.chunk] = block.d;
    step.sum[place.piece][place.chunk] = from_float<__half>(sum);
  }

  template <int W, int Rows>
  __device__ static void multiply(const typename Format::Raw (&raw)[W], const Step* steps, unsigned lane, int rows,
                                  float (&sums)[Rows][W]) {
#pragma unroll
    for (int which = 0; which < Format::kPieces; ++which) {
      Piece pieces[W];
#pragma unroll
      for (int w = 0; w < W; ++w) pieces[w] = Format::piece(raw[w], lane, which);
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        if (row >= rows) break;
        const Pack<std::uint32_t> q = steps[row].q[which][lane];
        const float d = steps[row].d[which][lane];
        const float sum = to_float(steps[row].sum[which][lane]);
#pragma unroll
        for (int w = 0; w < W; ++w) sums[row][w] = fmaf(d, product(pieces[w], q, sum), sums[row][w]);
      }
    }
  }

  __device__ static float product(const Piece& piece, const Pack<std::uint32_t>& q, float sum) {
    int dot = __float_as_int(kRounder);  // Spares the conversion to float.
#if GPUBENCH_DP4A
#pragma unroll
    for (int i = 0; i < 4; ++i) dot = __dp4a(static_cast<int>(piece.q[i]), static_cast<int>(q.item[i]), dot);
#endif
    const float scaled = piece.scale * (__int_as_float(dot) - kRounder);
    return Format::kHasOffset ? fmaf(-piece.offset, sum, scaled) : scaled;
  }
};

}  // namespace gpubench::kernels
