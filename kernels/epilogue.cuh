// Finishes a linear layer's sums, a pair of columns or of runs of eight columns at a time.
#pragma once

#include "kernels/array.cuh"
#include "kernels/linear.hpp"

namespace gpubench::kernels {

// From the columns of a pair to an expert's rows of the weights and the bias.
struct ExpertShift {
  int first = 0, second = 0;
};
__device__ inline ExpertShift shift_of(const Experts& experts, int expert) {
  return {expert * experts.rows, expert * experts.rows + experts.gap};
}

// Where the two runs lie, and how many columns remain in each one's half of the group. That may be none.
struct ColumnPair {
  int first, second;
  int first_left, second_left;
  int offset;  // Within the half.

  __device__ ColumnPair shifted(ExpertShift by) const {
    return {first + by.first, second + by.second, first_left, second_left, offset};
  }
};

// Columns from `begin` to `end`, in groups.
struct ColumnGroups {
  int begin, end, group;

  __host__ __device__ int half() const { return (group + 1) / 2; }
  __host__ __device__ int count() const { return (end - begin + group - 1) / group; }

  __device__ ColumnPair pair(int index, int offset) const {
    const int start = begin + index * group, size = min(group, end - start);
    return {start + offset, start + offset + half(), min(half(), size) - offset, size - half() - offset, offset};
  }
  // The pairs of all groups, counted through. The usual cases need no division.
  __device__ ColumnPair pair(int number) const {
    const int index = half() == 1 ? number : number < half() ? 0 : number / half();
    return pair(index, number - index * half());
  }
};

template <int N>
__device__ Pack<float, N> load_run(Array from, std::int64_t index, int left) {
  if constexpr (N == kVec8) {
    return load_vec8(from, index, left);
  } else {
    return {{left > 0 ? load_real(from, index) : 0}};
  }
}

template <int N>
__device__ void store_run(Array to, std::int64_t index, int left, const Pack<float, N>& values) {
  if constexpr (N == kVec8) {
    store_vec8(to, index, left, values);
  } else if (left > 0) {
    store_real(to, index, values.item[0]);
  }
}

template <int N>
__device__ void add_runs(Array from, std::int64_t row_start, const ColumnPair& at, Pack<float, N>& first,
                         Pack<float, N>& second) {
  const Pack<float, N> to_first = load_run<N>(from, row_start + at.first, at.first_left);
  const Pack<float, N> to_second = load_run<N>(from, row_start + at.second, at.second_left);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    first.item[i] += to_first.item[i];
    second.item[i] += to_second.item[i];
  }
}

// sincosf would need the stack for large angles. Two fused steps take the whole turns off exactly enough instead.
__device__ inline void sine_and_cosine(float angle, float& sine, float& cosine) {
  constexpr float kInversePi = 0x1.45F306p-2F, kInversePiRest = 0x1.B9391p-27F;
  const float half_turns = 2 * rintf(angle * (kInversePi / 2));
  sincospif(fmaf(angle, kInversePiRest, fmaf(angle, kInversePi, -half_turns)), &sine, &cosine);
}

// Turns a pair of q or k, and gives the place of the first: in `out`, or at the row's position in a cache.
template <int N>
__device__ std::int64_t rotate(const Epilogue& epilogue, int row, const ColumnPair& at, Pack<float, N>& first,
                               Pack<float, N>& second, Array& to) {
  const int sequence = row / epilogue.queries, position = epilogue.positions[sequence] + row % epilogue.queries;
  const int past_queries = at.first - at.offset - epilogue.width;
  const int head = past_queries < 0 ? 0 : past_queries / epilogue.head_dim;
  const bool is_value = head >= epilogue.kv_heads;
  if (epilogue.frequencies && !is_value) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      float sine = 0, cosine = 0;
      const float frequency = i < at.first_left ? epilogue.frequencies[at.offset + i] : 0;
      sine_and_cosine(static_cast<float>(position) * frequency, sine, cosine);
      const float a = first.item[i], b = second.item[i];
      first.item[i] = a * cosine - b * sine;
      second.item[i] = b * cosine + a * sine;
    }
  }
  if (past_queries < 0) return std::int64_t{row} * epilogue.width + at.first;
  to = {is_value ? epilogue.v_cache.data : epilogue.k_cache.data, epilogue.k_cache.type};
  const std::int64_t cache = std::int64_t{sequence} * epilogue.kv_heads + head - (is_value ? epilogue.kv_heads : 0);
  return (cache * epilogue.capacity + position) * epilogue.head_dim + at.offset;
}

__device__ inline float glu(const GluShape& shape, float gate, float up) {
  const float g = gate > shape.limit ? shape.limit : gate;
  const float u = LinearRange{-shape.limit, shape.limit}.clamp(up);
  return __fdividef(g, 1 + expf(-g * fmaf(shape.cubic * g, g, shape.slope))) * (u + shape.shift);
}

// A kernel leaves out the code for the kinds that it never meets.
template <bool Gelu, bool Append, int N>
__device__ void finish_pair(const Epilogue& epilogue, int row, const ColumnPair& at, Pack<float, N> first,
                            Pack<float, N> second, ExpertShift shift = {}) {
  if (at.first_left <= 0) return;
  const std::int64_t row_start = std::int64_t{row} * epilogue.width;
  if (epilogue.bias) add_runs({epilogue.bias, DType::f32}, epilogue.bias_first, at.shifted(shift), first, second);
  if (epilogue.add.data) add_runs(epilogue.add, row_start, at, first, second);
  const bool gated = epilogue.kind == Epilogue::Kind::gated;
  if (gated) {
#pragma unroll
    for (int i = 0; i < N; ++i) first.item[i] = glu(epilogue.glu, first.item[i], second.item[i]);
  }
  if (Gelu && epilogue.kind == Epilogue::Kind::gelu) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      first.item[i] = gelu(first.item[i]);
      second.item[i] = gelu(second.item[i]);
    }
  }
  Array to = epilogue.out;
  std::int64_t index = row_start + at.first;
  if (Append && epilogue.kind == Epilogue::Kind::append) index = rotate(epilogue, row, at, first, second, to);
  store_run(to, index, at.first_left, first);
  if (!gated) store_run(to, index + (at.second - at.first), at.second_left, second);
}

}  // namespace gpubench::kernels
