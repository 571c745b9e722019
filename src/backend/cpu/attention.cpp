// Attention over the KV cache, one query and head at a time.
#include <cmath>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/real_dot.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

struct AttentionStep {
  AttentionSize size;
  Reals q, k_cache, v_cache, out;
  const std::int32_t* positions;

  Matrix cached_head(Reals cache, std::int64_t sequence, std::int64_t head) const {
    const std::int64_t index = sequence * size.kv_heads + head / (size.heads / size.kv_heads);
    return {cache.data + index * size.capacity * row_bytes(cache.type, size.head_dim), cache.type, size.head_dim};
  }

  // Items count through sequences, heads, then queries. So a thread keeps one head's keys in its cache, and gets
  // both the short and the long rows of the causal triangle.
  void run(Range items) const {
    const float scale = 1 / std::sqrt(static_cast<float>(size.head_dim));
    Reader reader(q);
    Writer writer(out);
    std::vector<float> scores;
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t query = item % size.queries, head = item / size.queries % size.heads;
      const std::int64_t sequence = item / size.queries / size.heads;
      const std::int64_t keys = positions != nullptr ? positions[sequence] + query + 1 : size.capacity;
      const Range place = row_range((sequence * size.queries + query) * size.heads + head, size.head_dim);
      scores.resize(keys);
      dot_rows(cached_head(k_cache, sequence, head), {0, keys}, reader.read(place), scores.data());
      softmax(scores.data(), keys, scale);
      weigh_rows(cached_head(v_cache, sequence, head), keys, scores.data(), writer.open(place));
      writer.commit();
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    split_over_threads(size.sequences * size.heads * size.queries, 1, [this](int, Range items) { run(items); });
  }
};

}  // namespace

Step lower(const Context& context, const Attention& op) {
  return {AttentionStep{.size = size_of(context.graph, op),
                        .q = context.reals(op.q),
                        .k_cache = context.reals(op.k_cache),
                        .v_cache = context.reals(op.v_cache),
                        .out = context.reals(op.out),
                        .positions = context.data<std::int32_t>(op.positions)}};
}

}  // namespace gpubench::cpu
