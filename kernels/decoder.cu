#include "kernels/decoder.hpp"
#include "kernels/epilogue.cuh"
#include "kernels/images.hpp"
#include "kernels/launch.cuh"
#include "kernels/quantize.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kMostNormThreads = 512, kGateThreads = 64;

// A warp holds one block.
__device__ void store_q8_0(std::uint8_t* row, int columns, int column, float value) {
  const float largest = largest_magnitude(__float_as_uint(value) & 0x7FFFFFFFU, kWarpSize);
  row[column] = static_cast<std::uint8_t>(__float_as_uint(fmaf(value, inverse_step(largest), kRounder)));
  if (column % kWarpSize != 0) return;
  reinterpret_cast<__half*>(row + columns)[column / kWarpSize] = from_float<__half>(largest * (1.0F / 127));
}

// Dimension threadIdx.x of the head of q or k that starts at `first`. The whole block must call.
__device__ float normalized_and_turned(const RopeArgs& args, std::int64_t first, const float* gain, int position) {
  const int dimension = threadIdx.x, pair = dimension < args.pairs ? dimension : dimension - args.pairs;
  const bool inside = dimension < args.head_dim, turns = pair < args.pairs;
  const int other = dimension < args.pairs ? dimension + args.pairs : pair;
  float own = inside ? load_real(args.qkv.array, first + dimension) : 0;
  float partner = turns ? load_real(args.qkv.array, first + other) : 0;
  if (gain) {
    const float factor = rsqrtf(__fdividef(block_reduce(own * own), static_cast<float>(args.head_dim)) + args.epsilon);
    if (inside) own *= factor * gain[dimension];
    if (turns) partner *= factor * gain[other];
  }
  if (!turns) return own;
  float sine = 0, cosine = 0;
  sine_and_cosine(static_cast<float>(position) * args.frequencies[pair], sine, cosine);
  return args.scale * (own * cosine + (dimension < args.pairs ? -partner : partner) * sine);
}

// Bytes:    q, k and v, in and out.
// Threads:  the grid's y loops over rows. A block of its x has one head of q, k or v, and a thread one dimension.
__global__ void __launch_bounds__(kMostRopeHeadDim, 1) rope_kernel(const RopeArgs args) {
  const int head = blockIdx.x, dimension = threadIdx.x;
  const bool is_query = head < args.heads, is_value = head >= args.heads + args.kv_heads;
  for (int row = blockIdx.y; row < args.rows; row += gridDim.y) {
    const int sequence = row / args.queries, position = args.positions[sequence] + row % args.queries;
    const std::int64_t first = args.qkv.at(row, head * args.head_dim);
    const float value = is_value ? load_real(args.qkv.array, first + min(dimension, args.head_dim - 1))
                                 : normalized_and_turned(args, first, is_query ? args.q_gain : args.k_gain, position);
    if (dimension >= args.head_dim) continue;
    if (is_query) {
      store_real(args.out, (std::int64_t{row} * args.heads + head) * args.head_dim + dimension, value);
      continue;
    }
    const Array cache{is_value ? args.v_cache.data : args.k_cache.data, args.k_cache.type};
    const int kv_head = head - args.heads - (is_value ? args.kv_heads : 0);
    const std::int64_t to =
        (std::int64_t{sequence} * args.kv_heads + kv_head) * args.capacity + position % args.capacity;
    if (cache.type == DType::q8_0) {
      store_q8_0(static_cast<std::uint8_t*>(cache.data) + to * q8_0_row_bytes(args.head_dim), args.head_dim, dimension,
                 value);
    } else {
      store_real(cache, to * args.head_dim + dimension, value);
    }
  }
}

// Bytes:    x, the gate, `add` and `out`. The second read of x comes from cache.
// Threads:  the grid's y loops over rows. A block of its x has one group, eight columns to a thread.
__global__ void __launch_bounds__(kMostNormThreads, 1) rms_norm_kernel(const RmsNormArgs args) {
  const int first = threadIdx.x * kVec8, stride = blockDim.x * kVec8;
  for (std::int64_t row = blockIdx.y; row < args.rows; row += gridDim.y) {
    const std::int64_t start = (row * args.groups + blockIdx.x) * args.size;
    float squares = 0;
    for (int column = first; column < args.size; column += stride) {
      const Vec8 x = load_vec8(args.x, start + column, args.size - column);
#pragma unroll
      for (const float value : x.item) squares = fmaf(value, value, squares);
    }
    const float factor = rsqrtf(__fdividef(block_reduce(squares), static_cast<float>(args.size)) + args.epsilon);
    for (int column = first; column < args.size; column += stride) {
      const int left = args.size - column;
      Vec8 x = load_vec8(args.x, start + column, left), gain = load_vec8(args.gain, column, left);
      if (args.gate.array.data) {
        const Vec8 gate = load_vec8(args.gate.array, args.gate.at(row, blockIdx.x * args.size + column), left);
#pragma unroll
        for (int i = 0; i < kVec8; ++i) gain.item[i] *= silu(gate.item[i]);
      }
      const Vec8 add = args.add.data ? load_vec8(args.add, start + column, left) : Vec8{};
#pragma unroll
      for (int i = 0; i < kVec8; ++i) x.item[i] = fmaf(x.item[i] * factor, gain.item[i], add.item[i]);
      store_vec8(args.out, start + column, left, x);
    }
  }
}

// Bytes:    x, the gate and `out`.
// Threads:  the grid's y loops over rows, and each thread of its x has eight columns.
__global__ void __launch_bounds__(kGateThreads, 8) sigmoid_gate_kernel(const SigmoidGateArgs args) {
  const std::int64_t column = grid_thread() * kVec8, left = args.width - column;
  if (left <= 0) return;
  for (std::int64_t row = blockIdx.y; row < args.rows; row += gridDim.y) {
    Vec8 x = load_vec8(args.x, row * args.width + column, left);
    const Vec8 gate = load_vec8(args.gate.array, args.gate.at(row, args.per_row ? 0 : column), args.per_row ? 1 : left);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) x.item[i] *= sigmoid(args.per_row ? gate.item[0] : gate.item[i]);
    store_vec8(args.out, row * args.width + column, left, x);
  }
}

}  // namespace

void rope(const Queue& queue, const RopeArgs& args) {
  launch(rope_kernel, grid_over_rows(queue, args.heads + 2 * args.kv_heads, args.rows, 32),
         pieces_of(args.head_dim, kWarpSize) * kWarpSize, 0, queue, args);
}

void rms_norm(const Queue& queue, const RmsNormArgs& args) {
  const auto threads = std::min<std::int64_t>(pieces_of(args.size, kWarpSize * kVec8) * kWarpSize, kMostNormThreads);
  launch(rms_norm_kernel, grid_over_rows(queue, args.groups, args.rows, 32), threads, 0, queue, args);
}

void sigmoid_gate(const Queue& queue, const SigmoidGateArgs& args) {
  launch(sigmoid_gate_kernel, grid_over_rows(queue, pieces_of(args.width, kGateThreads * kVec8), args.rows, 32),
         kGateThreads, 0, queue, args);
}

}  // namespace gpubench::kernels
