#include <algorithm>

#include "kernels/epilogue.cuh"
#include "kernels/launch.cuh"
#include "kernels/quantize.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kEpilogueThreads = 64;  // A few rows then still reach many SMs.
constexpr int kBlockColumns = kThreads * kVec8;

struct Norm {
  float mean = 0, factor = 1;
};

template <class Term>
__device__ float mean_over_row(const LinearInput& input, std::int64_t row, Term term) {
  float sum = 0;
#pragma unroll 2
  for (int column = threadIdx.x * kVec8; column < input.k; column += blockDim.x * kVec8) {
    const Vec8 x = load_vec8(input.x, row * input.k + column, input.k - column);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) sum += column + i < input.k ? term(x.item[i]) : 0;
  }
  return __fdividef(block_reduce(sum), static_cast<float>(input.k));
}

__device__ Norm norm_of(const LinearInput& input, std::int64_t row) {
  if (!input.norm_gain) return {};
  const float mean = input.norm_bias ? mean_over_row(input, row, [](float x) { return x; }) : 0;
  return {mean, rsqrtf(mean_over_row(input, row, [=](float x) { return (x - mean) * (x - mean); }) + input.epsilon)};
}

// Calls body(row, column, eight values of norm(x)), on whole warps: past the row's end, the values are zeros.
// Threads:  the grid's y loops over rows, and its x over a row's columns. Each block works out the norm for itself.
template <class Body>
__device__ void for_each_normalized(const LinearInput& input, Body body) {
  for (std::int64_t row = blockIdx.y; row < input.rows; row += gridDim.y) {
    const std::int64_t source = input.experts.order ? input.experts.order[row] / input.experts.slots_per_row : row;
    const Norm norm = norm_of(input, source);
    for (int first = blockIdx.x * blockDim.x * kVec8; first < input.k; first += gridDim.x * blockDim.x * kVec8) {
      const int column = first + static_cast<int>(threadIdx.x) * kVec8, left = input.k - column;
      Vec8 x = load_vec8(input.x, source * input.k + column, left);
      if (input.norm_gain) {
        const Vec8 gain = load_vec8({input.norm_gain, DType::f32}, column, left);
        const Vec8 bias = input.norm_bias ? load_vec8({input.norm_bias, DType::f32}, column, left) : Vec8{};
#pragma unroll
        for (int i = 0; i < kVec8; ++i)
          x.item[i] = fmaf((x.item[i] - norm.mean) * norm.factor, gain.item[i], bias.item[i]);
      }
      body(row, column, x);
    }
  }
}

// Bytes:    x and y. The second read of x and the gain come from cache.
__global__ void __launch_bounds__(kThreads) norm_kernel(const LinearInput input, Array y) {
  for_each_normalized(input, [&](std::int64_t row, int column, const Vec8& x) {
    store_vec8(y, row * input.k + column, input.k - column, x);
  });
}

// Bytes:    x, and 1.25 for each of its values.
__global__ void __launch_bounds__(kThreads) quantize_kernel(const LinearInput input, const QuantizedRows to) {
  for_each_normalized(input, [&](std::int64_t row, int column, const Vec8& x) {
    const QuantizedVec8 block = quantize_vec8(x);
    const float sum = warp_reduce(sum_of(block.q), Sum{}, 4);
    if (column >= input.k) return;
    *reinterpret_cast<uint2*>(to.codes + row * input.k + column) = bytes_of(block);
    if (column % 32 != 0) return;
    reinterpret_cast<float2*>(to.scales)[std::int64_t{column / 32} * input.rows + row] = {block.d, block.d * sum};
  });
}

// Bytes:    the sums, and what the epilogue reads and writes.
// Threads:  the grid's y loops over rows, and each thread of its x has a pair of runs of eight columns.
__global__ void __launch_bounds__(kEpilogueThreads, 8)
    epilogue_kernel(Array sums, int parts, int rows, const ColumnGroups columns, const Epilogue epilogue) {
  const int per_group = (columns.half() + kVec8 - 1) / kVec8, number = static_cast<int>(grid_thread());
  if (number >= per_group * columns.count()) return;
  const ColumnPair at = columns.pair(number / per_group, number % per_group * kVec8);
  for (int row = blockIdx.y; row < rows; row += gridDim.y) {
    Vec8 first = {}, second = {};
#pragma unroll 2
    for (std::int64_t part = 0; part < parts; ++part)
      add_runs(sums, (part * rows + row) * columns.end, at, first, second);
    finish_pair<true, true>(epilogue, row, at, first, second);
  }
}

// Blocks share a row only while there are too few rows to fill the card.
template <class... Params, class Output>
void launch_over_rows(void (*kernel)(Params...), const Queue& queue, const LinearInput& input, Output to) {
  const unsigned height = queue.blocks_for(input.rows, 1);
  const unsigned width = std::max(std::min(queue.blocks_for(input.k, kBlockColumns), queue.sm_count * 4 / height), 1U);
  const int warps = (std::min(input.k, kBlockColumns) + kWarpSize * kVec8 - 1) / (kWarpSize * kVec8);
  launch(kernel, dim3{width, height}, warps * kWarpSize, 0, queue, input, to);
}

}  // namespace

void normalize_rows(const Queue& queue, const LinearInput& input, Array y) {
  launch_over_rows(norm_kernel, queue, input, y);
}

void quantize_rows(const Queue& queue, const LinearInput& input, QuantizedRows to) {
  launch_over_rows(quantize_kernel, queue, input, to);
}

void apply_epilogue(const Queue& queue, Array sums, int parts, int rows, int n, const Epilogue& epilogue) {
  const ColumnGroups columns{0, n, epilogue.group_or(2 * kWarpSize * kVec8)};
  const int runs = (columns.half() + kVec8 - 1) / kVec8 * columns.count();
  const dim3 grid = grid_over_rows(queue, (runs + kEpilogueThreads - 1) / kEpilogueThreads, rows, 32);
  launch(epilogue_kernel, grid, kEpilogueThreads, 0, queue, sums, parts, rows, columns, epilogue);
}

}  // namespace gpubench::kernels
