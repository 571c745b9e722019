// Attention over the KV cache. A few queries read it as it lies. Many pass in tiles by a packed copy of a head.
#include <cmath>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/panels.hpp"
#include "backend/cpu/real_product.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

// Queries of one KV head from which packing it pays.
constexpr std::int64_t kQueriesToPack = 32;
constexpr std::int64_t kQueryTile = 4 * Panels::kRows;

// Query heads count through all sequences.
struct AttentionStep {
  graph::AttentionSize size;
  Reals q, k_cache, v_cache, out;
  const std::int32_t* positions;

  std::int64_t group() const { return size.heads / size.kv_heads; }
  std::int64_t tiles() const { return divide_up(size.queries, kQueryTile); }
  float scale() const { return 1 / std::sqrt(static_cast<float>(size.head_dim)); }

  std::int64_t keys_of(std::int64_t head, std::int64_t query) const {
    return positions != nullptr ? positions[head / size.heads] + query + 1 : size.capacity;
  }

  Range place(std::int64_t head, std::int64_t query) const {
    return row_range((head / size.heads * size.queries + query) * size.heads + head % size.heads, size.head_dim);
  }

  Matrix cached(Reals cache, std::int64_t head) const {
    return {cache.data + head / group() * size.capacity * row_bytes(cache.type, size.head_dim), cache.type,
            size.head_dim};
  }

  // Items count through queries, then heads. Neighbours that share a KV head take their scores in one pass over it.
  void run_in_place(Range items) const {
    const std::int64_t heads = size.sequences * size.heads;
    Reader reader(q);
    Writer writer(out);
    std::vector<float> scores;
    for (std::int64_t item = items.begin, count = 0; item < items.end; item += count) {
      const std::int64_t query = item / heads, head = item % heads, keys = keys_of(head, query);
      count = std::min(group() - head % group(), items.end - item);
      const Range stretch{place(head, query).begin, place(head + count - 1, query).end};
      const Matrix queries{reinterpret_cast<const std::byte*>(reader.read(stretch)), DType::f32, size.head_dim};
      scores.resize(count * Sums::padded(keys));
      const Sums rows{scores.data(), Sums::padded(keys)};
      multiply(queries, {0, count}, cached(k_cache, head), {0, keys}, rows);
      float* mixed = writer.open(stretch);
      for (std::int64_t i = 0; i < count; ++i) {
        softmax(rows.row(i), keys, scale());
        weigh_rows(cached(v_cache, head), keys, rows.row(i), mixed + i * size.head_dim);
      }
      writer.commit();
    }
  }

  Floats widen(Reals cache, std::int64_t head, std::int64_t keys, std::vector<float>& to) const {
    const std::int64_t first = head / group() * size.capacity * size.head_dim;
    to.resize(keys * size.head_dim);
    cache.load({first, first + keys * size.head_dim}, to.data());
    return {to.data(), keys, size.head_dim};
  }

  // Items count through heads, then their tiles, so that a thread gets both the short and the long rows of the causal
  // triangle.
  void run_packed(Range items) const {
    const std::int64_t dim = size.head_dim;
    Panels keys, values;
    std::vector<float> widened, queries(kQueryTile * dim), scores, mixed(kQueryTile * Panels::padded(dim));
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t head = item / tiles(), first = item % tiles() * kQueryTile;
      const std::int64_t all_keys = keys_of(head, size.queries - 1), stride = Panels::padded(all_keys);
      if (item == items.begin || item % (tiles() * group()) == 0) {
        keys.pack(widen(k_cache, head, all_keys, widened).transposed());
        values.pack(widen(v_cache, head, all_keys, widened));
        scores.resize(kQueryTile * stride);
      }
      const std::int64_t count = std::min(kQueryTile, size.queries - first), seen = keys_of(head, first + count - 1);
      for (std::int64_t i = 0; i < count; ++i) q.load(place(head, first + i), &queries[i * dim]);
      keys.multiply({queries.data(), count, dim}, seen, scores.data());
      for (std::int64_t i = 0; i < count; ++i) {
        float* row = &scores[i * stride];
        softmax(row, keys_of(head, first + i), scale(), kNegligibleExponent);
        std::fill(row + keys_of(head, first + i), row + seen, 0.0F);
      }
      values.multiply({scores.data(), count, seen, stride}, mixed.data());
      for (std::int64_t i = 0; i < count; ++i) out.store(place(head, first + i), &mixed[i * Panels::padded(dim)]);
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    const std::int64_t heads = size.sequences * size.heads;
    if (size.queries >= Panels::kRows && size.queries * group() >= kQueriesToPack) {
      split_over_threads(heads * tiles(), 1, [this](int, Range items) { run_packed(items); });
    } else {
      split_over_threads(heads * size.queries, 1, [this](int, Range items) { run_in_place(items); });
    }
  }
};

}  // namespace

Step lower(const Context& context, const Attention& op) {
  if (op.scale != 0 || op.window != 0 || op.sinks || is_quantized(context[op.k_cache].dtype)) graph::refuse(op);
  return {AttentionStep{.size = graph::size_of(context.graph, op),
                        .q = context.reals(op.q),
                        .k_cache = context.reals(op.k_cache),
                        .v_cache = context.reals(op.v_cache),
                        .out = context.reals(op.out),
                        .positions = context.data<std::int32_t>(op.positions)}};
}

}  // namespace gpubench::cpu
