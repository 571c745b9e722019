// Seeded values. The generator's arithmetic, not memory, bounds these kernels, and they are never timed.
#include <cuda_fp8.h>

#include "gpubench/quantize_block.hpp"
#include "kernels/fill.hpp"
#include "kernels/launch.cuh"
#include "kernels/values.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;

__device__ std::int64_t row_major_index(std::int64_t position, Interleaving order) {
  if (order.channels == 1) return position;
  const std::int64_t pixel = position / order.channels;
  return (pixel / order.pixels * order.channels + position % order.channels) * order.pixels + pixel % order.pixels;
}

template <class T>
__device__ void put(void* out, std::int64_t position, T value) {
  static_cast<T*>(out)[position] = value;
}

__device__ void put_seeded(void* out, DType type, std::int64_t position, const Seeded& values, std::int64_t index) {
  switch (type) {
    case DType::f64: return put(out, position, values.exact(index));
    case DType::f32: return put(out, position, values.real(index));
    case DType::f16: return put(out, position, from_float<__half>(values.real(index)));
    case DType::bf16: return put(out, position, from_float<__nv_bfloat16>(values.real(index)));
    case DType::f8: return put(out, position, __nv_cvt_float_to_fp8(values.real(index), __NV_SATFINITE, __NV_E4M3));
    case DType::i8: return put(out, position, static_cast<std::int8_t>(values.integer(index)));
    case DType::i32: return put(out, position, values.integer(index));
    default: return put(out, position, static_cast<std::int64_t>(values.shift));
  }
}

// Computes: out[p] = values(the row-major index of the element at position p).
// Threads:  neighbours take neighbouring positions, so stores coalesce in either layout.
__global__ void fill_elements(void* out, DType type, FillRows shape, Interleaving order, Seeded values) {
  for (std::int64_t position = grid_thread(); position < shape.rows * shape.columns; position += grid_threads()) {
    std::int64_t index = row_major_index(position, order);
    if (shape.pitch != shape.columns) index = index / shape.columns * shape.pitch + index % shape.columns;
    put_seeded(out, type, position, values, index);
  }
}

// Inlined, the quantizers would hold hundreds of copies of the generator, and take minutes to compile for Pascal.
__attribute__((noinline)) __device__ float weight_at(Seeded values, std::int64_t index) { return values.real(index); }

// Computes: each block of each row, from the values at its row-major indices.
// Threads:  one for each block of weights.
__global__ void fill_blocks(std::uint8_t* out, DType type, FillRows shape, Seeded values) {
  const int weights = block_format(type).weights;
  const std::int64_t per_row = shape.columns / weights;
  const std::int64_t stride = row_bytes(type, shape.columns);
  for (std::int64_t block = grid_thread(); block < shape.rows * per_row; block += grid_threads()) {
    const std::int64_t first = block / per_row * shape.pitch + block % per_row * weights;
    quantize_block(type, out + block / per_row * stride, shape.columns, block % per_row,
                   [&](int i) { return weight_at(values, first + i); });
  }
}

}  // namespace

void fill(const Queue& queue, void* out, DType type, FillRows shape, Interleaving order, Seeded values) {
  launch(fill_elements, queue.blocks_for(shape.rows * shape.columns, kThreads), kThreads, 0, queue, out, type, shape,
         order, values);
}

void fill_quantized(const Queue& queue, void* out, DType type, FillRows shape, Seeded values) {
  const std::int64_t blocks = shape.rows * (shape.columns / block_format(type).weights);
  launch(fill_blocks, queue.blocks_for(blocks, kThreads), kThreads, 0, queue, static_cast<std::uint8_t*>(out), type,
         shape, values);
}

}  // namespace gpubench::kernels
