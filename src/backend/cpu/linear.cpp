// A language model's linear layers: the sums as dot products, and then the op's ending.
#include <array>
#include <cmath>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/quantized_dot.hpp"
#include "backend/cpu/real_dot.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

constexpr std::int64_t kChunk = 32;

void multiply(const Context& context, const Linear& op, Range share, float* sums) {
  const auto [rows, n, k] = size_of(context.graph, op);
  const float *gain = context.data<float>(op.norm_gain), *norm_bias = context.data<float>(op.norm_bias);
  std::vector<float> values(k);
  QuantizedVector quantized;
  for (std::int64_t row = 0; row < rows; ++row) {
    context.reals(op.x).load(row_range(row, k), values.data());
    if (norm_bias != nullptr) {
      layer_norm(values.data(), gain, norm_bias, k, op.epsilon, values.data());
    } else if (gain != nullptr) {
      rms_norm(values.data(), gain, k, op.epsilon, values.data());
    }
    quantized.quantize(values.data(), k);
    std::int64_t first = 0;
    for (const TensorId weight : op.weights) {
      const Matrix matrix{context.data<std::byte>(weight), context[weight].dtype, k};
      const Range own{std::max<std::int64_t>(share.begin - first, 0),
                      std::min(share.end - first, context[weight].rows())};
      float* to = sums + row * n + first + own.begin;
      first += context[weight].rows();
      if (own.size() <= 0) continue;
      is_quantized(matrix.type) ? dot_rows(matrix, own, quantized, to) : dot_rows(matrix, own, values.data(), to);
    }
  }
}

void append(const Context& context, const Linear& op, std::int64_t row, float* sums) {
  const AttentionSize size = append_size(context.graph, op);
  const std::int64_t sequence = row / size.queries, dim = size.head_dim;
  const std::int64_t position = context.data<std::int32_t>(op.append.positions)[sequence] + row % size.queries;
  const float* frequencies = context.data<float>(op.append.frequencies);
  for (std::int64_t j = 0; frequencies != nullptr && j < dim / 2; ++j) {
    const float angle = static_cast<float>(position) * frequencies[j], cosine = std::cos(angle), sine = std::sin(angle);
    for (float* pair = sums + j; pair < sums + (size.heads + size.kv_heads) * dim; pair += dim) {
      const float first = pair[0], second = pair[dim / 2];
      pair[0] = first * cosine - second * sine;
      pair[dim / 2] = second * cosine + first * sine;
    }
  }
  if (op.out) context.reals(op.out).store(row_range(row, size.heads * dim), sums);
  for (std::int64_t head = 0; head < size.kv_heads; ++head) {
    const Range slot = row_range((sequence * size.kv_heads + head) * size.capacity + position, dim);
    context.reals(op.append.k_cache).store(slot, sums + (size.heads + head) * dim);
    context.reals(op.append.v_cache).store(slot, sums + (size.heads + size.kv_heads + head) * dim);
  }
}

void finish(const Context& context, const Linear& op, std::int64_t row, std::int64_t n, float* sums) {
  const float* bias = context.data<float>(op.bias);
  for (std::int64_t i = 0; bias != nullptr && i < n; ++i) sums[i] += bias[i];
  if (op.append.k_cache) return append(context, op, row, sums);
  if (op.gated) swiglu(sums, sums + n / 2, n / 2, sums);
  activate(op.activation, sums, n);
  if (op.add) {
    Reader reader(context.reals(op.add));
    const float* added = reader.read(row_range(row, n));
    for (std::int64_t i = 0; i < n; ++i) sums[i] += added[i];
  }
  context.reals(op.out).store(row_range(row, context[op.out].columns()), sums);
}

}  // namespace

Step lower(const Context& context, const Linear& op) {
  const MatmulSize size = size_of(context.graph, op);
  const auto run = [context, &op, size](std::byte* scratch) {
    auto* sums = reinterpret_cast<float*>(scratch);
    split_over_threads(size.n, kChunk, [&](int, Range share) { multiply(context, op, share, sums); });
    split_over_threads(size.m, 1, [&](int, Range rows) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) finish(context, op, row, size.n, sums + row * size.n);
    });
  };
  return {.run = run, .scratch_bytes = size.m * size.n * size_of(DType::f32), .numerics = {.int8_block = kGroupSize}};
}

}  // namespace gpubench::cpu
