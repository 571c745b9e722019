// The ops of a decoder that stand between its products: rotary positions, norms and gates.
#include <vector>

#include "backend/cpu/kv_cache.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {

Step lower(const Context& context, const Rope& op) {
  const graph::AttentionSize size = graph::size_of(context.graph, op);
  const std::int64_t dim = size.head_dim, turned = size.heads + size.kv_heads, width = (turned + size.kv_heads) * dim;
  return {[=, qkv = context.columns(op.qkv), out = context.reals(op.out), k_cache = KvCache(context, op.k_cache),
           v_cache = KvCache(context, op.v_cache), positions = context.data<std::int32_t>(op.positions),
           frequencies = context.data<float>(op.frequencies), pairs = context[op.frequencies].elements(),
           q_gain = context.data<float>(op.q_gain), k_gain = context.data<float>(op.k_gain)](std::byte*) {
    split_over_threads(size.sequences * size.queries, 1, [&](int, Range rows) {
      std::vector<float> values(width), rotation(2 * pairs);
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        const std::int64_t sequence = row / size.queries, position = positions[sequence] + row % size.queries;
        qkv.load(row, {0, width}, values.data());
        tabulate_rotation(position, frequencies, pairs, op.scale, rotation.data());
        for (std::int64_t head = 0; head < turned; ++head) {
          float* own = &values[head * dim];
          if (q_gain != nullptr) rms_norm(own, head < size.heads ? q_gain : k_gain, dim, op.epsilon, own);
          rotate(own, rotation.data(), pairs);
        }
        out.store(row_range(row, size.heads * dim), values.data());
        for (std::int64_t head = 0; head < size.kv_heads; ++head) {
          k_cache.store(sequence * size.kv_heads + head, position, &values[(size.heads + head) * dim]);
          v_cache.store(sequence * size.kv_heads + head, position, &values[(turned + head) * dim]);
        }
      }
    });
  }};
}

Step lower(const Context& context, const RmsNorm& op) {
  return {[x = context.reals(op.x), out = context.reals(op.out), add = context.reals(op.add),
           gate = context.columns(op.gate), gain = context.data<float>(op.gain), run = context[op.gain].elements(),
           rows = context[op.x].rows(), width = context[op.x].columns(), epsilon = op.epsilon](std::byte*) {
    split_over_threads(rows, grain_for(width), [&](int, Range range) {
      std::vector<float> values(width), gates(gate.all ? width : 0);
      Reader added(add);
      for (std::int64_t row = range.begin; row < range.end; ++row) {
        x.load(row_range(row, width), values.data());
        for (std::int64_t i = 0; i < width; i += run) rms_norm(&values[i], gain, run, epsilon, &values[i]);
        if (gate.all) {
          gate.load(row, {0, width}, gates.data());
          apply_glu(Glu::swiglu, gates.data(), values.data(), width);
          values.swap(gates);
        }
        if (add) add_to(values.data(), added.read(row_range(row, width)), width);
        out.store(row_range(row, width), values.data());
      }
    });
  }};
}

Step lower(const Context& context, const SigmoidGate& op) {
  return {[x = context.reals(op.x), out = context.reals(op.out), gate = context.columns(op.gate),
           rows = context[op.x].rows(), width = context[op.x].columns(), per_row = op.per_row](std::byte*) {
    split_over_threads(rows, grain_for(width), [&](int, Range range) {
      std::vector<float> gates(width);
      Reader reader(x);
      for (std::int64_t row = range.begin; row < range.end; ++row) {
        gate.load(row, {0, per_row ? 1 : width}, gates.data());
        if (per_row) std::fill(gates.begin() + 1, gates.end(), gates.front());
        vectorized([count = width, own = gates.data(), values = reader.read(row_range(row, width))] {
#pragma omp simd
          for (std::int64_t i = 0; i < count; ++i) own[i] = values[i] * sigmoid(own[i]);
        });
        out.store(row_range(row, width), gates.data());
      }
    });
  }};
}

}  // namespace gpubench::cpu
