// Attention over the KV cache. A few queries read it as it lies. Many pass in tiles by a packed copy of a head.
#include <cmath>
#include <vector>

#include "backend/cpu/kv_cache.hpp"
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
  Reals q, out;
  KvCache k_cache, v_cache;
  const std::int32_t* positions;
  const float* sinks;
  float scale;
  std::int64_t window;

  std::int64_t group() const { return size.heads / size.kv_heads; }
  std::int64_t tiles() const { return divide_up(size.queries, kQueryTile); }
  float sink_of(std::int64_t head) const { return sinks != nullptr ? sinks[head % size.heads] : kNoSink; }

  // The positions that any of these queries see.
  Range keys_of(std::int64_t head, Range queries) const {
    if (positions == nullptr) return {0, size.capacity};
    const Range own = queries.shifted(positions[head / size.heads]);
    return {window > 0 ? std::max<std::int64_t>(own.begin + 1 - window, 0) : 0, own.end};
  }

  Range place(std::int64_t head, std::int64_t query) const {
    return row_range((head / size.heads * size.queries + query) * size.heads + head % size.heads, size.head_dim);
  }

  // Items count through queries, then heads. Neighbours that share a KV head take their scores in one pass over it.
  void run_in_place(Range items) const {
    const std::int64_t heads = size.sequences * size.heads;
    Reader reader(q);
    Writer writer(out);
    std::vector<float> scores;
    for (std::int64_t item = items.begin, count = 0; item < items.end; item += count) {
      const std::int64_t query = item / heads, head = item % heads;
      const Range keys = keys_of(head, {query, query + 1});
      count = std::min(group() - head % group(), items.end - item);
      const Range stretch{place(head, query).begin, place(head + count - 1, query).end};
      const Matrix queries{reinterpret_cast<const std::byte*>(reader.read(stretch)), DType::f32, size.head_dim};
      scores.resize(count * (keys.size() + Sums::kPadding));
      const Sums rows{scores.data(), keys.size() + Sums::kPadding};
      k_cache.for_each_part(head / group(), keys, [&](const Matrix& cached, Range part) {
        multiply(queries, {0, count}, cached, {0, part.size()}, rows.from(0, part.begin));
      });
      for (std::int64_t i = 0; i < count; ++i)
        softmax(rows.row(i), keys.size(), scale, kLowestExponent, sink_of(head + i));
      float* mixed = writer.open(stretch);
      std::fill_n(mixed, stretch.size(), 0.0F);
      v_cache.for_each_part(head / group(), keys, [&](const Matrix& cached, Range part) {
        for (std::int64_t i = 0; i < count; ++i) {
          add_weighted_rows(cached, part.size(), rows.row(i) + part.begin, mixed + i * size.head_dim);
        }
      });
      writer.commit();
    }
  }

  Floats widen(const KvCache& cache, std::int64_t head, Range keys, std::vector<float>& to) const {
    to.resize(keys.size() * size.head_dim);
    cache.load(head / group(), keys, to.data());
    return {to.data(), keys.size(), size.head_dim};
  }

  // Items count through heads, then their tiles, so that a thread gets both the short and the long rows of the causal
  // triangle.
  void run_packed(Range items) const {
    const std::int64_t dim = size.head_dim;
    Panels keys, values;
    std::vector<float> widened, queries(kQueryTile * dim), scores, mixed(kQueryTile * Panels::padded(dim));
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t head = item / tiles(), first = item % tiles() * kQueryTile;
      const Range packed = keys_of(head, {0, size.queries});
      const std::int64_t stride = Panels::padded(packed.size());
      if (item == items.begin || item % (tiles() * group()) == 0) {
        keys.pack(widen(k_cache, head, packed, widened).transposed());
        values.pack(widen(v_cache, head, packed, widened));
        scores.resize(kQueryTile * stride);
      }
      const std::int64_t count = std::min(kQueryTile, size.queries - first);
      const Range seen = keys_of(head, {first, first + count}).shifted(-packed.begin);
      for (std::int64_t i = 0; i < count; ++i) q.load(place(head, first + i), &queries[i * dim]);
      keys.multiply_columns({queries.data(), count, dim}, seen, scores.data());
      for (std::int64_t i = 0; i < count; ++i) {
        const Range own = keys_of(head, {first + i, first + i + 1}).shifted(-packed.begin);
        float* row = &scores[i * stride];
        softmax(row + own.begin, own.size(), scale, kNegligibleExponent, sink_of(head));
        std::fill(row + seen.begin, row + own.begin, 0.0F);
        std::fill(row + own.end, row + seen.end, 0.0F);
      }
      values.multiply_rows({scores.data() + seen.begin, count, seen.size(), stride}, seen.begin, mixed.data());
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
  return {AttentionStep{.size = graph::size_of(context.graph, op),
                        .q = context.reals(op.q),
                        .out = context.reals(op.out),
                        .k_cache = {context, op.k_cache},
                        .v_cache = {context, op.v_cache},
                        .positions = context.data<std::int32_t>(op.positions),
                        .sinks = context.data<float>(op.sinks),
                        .scale = static_cast<float>(graph::score_scale(context.graph, op)),
                        .window = op.window}};
}

}  // namespace gpubench::cpu
