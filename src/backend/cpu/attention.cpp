// The KV cache: appending to it, and attending over it one query and head at a time.
#include <cmath>
#include <cstring>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/real_dot.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

// The turns of one position, which all its heads share.
class Rotation {
 public:
  Rotation(const float* frequencies, std::int64_t pairs) : frequencies_(frequencies), cos_(pairs), sin_(pairs) {}

  void set_position(std::int64_t position) {
    for (std::size_t j = 0; j < cos_.size(); ++j) {
      const float angle = static_cast<float>(position) * frequencies_[j];
      cos_[j] = std::cos(angle);
      sin_[j] = std::sin(angle);
    }
  }

  void turn(const float* head, float* out) const {
    const std::size_t pairs = cos_.size();
#pragma omp simd
    for (std::size_t j = 0; j < pairs; ++j) {
      out[j] = head[j] * cos_[j] - head[j + pairs] * sin_[j];
      out[j + pairs] = head[j + pairs] * cos_[j] + head[j] * sin_[j];
    }
  }

 private:
  const float* frequencies_;
  std::vector<float> cos_, sin_;
};

struct RopeStep {
  AttentionSize size;
  Reals q, k, v, q_out, k_cache, v_cache;
  const float* frequencies;
  const std::int32_t* positions;

  void run(Range rows) const {
    const std::int64_t dim = size.head_dim;
    Rotation rotation(frequencies, dim / 2);
    Reader q_reader(q), k_reader(k), v_reader(v);
    Writer q_writer(q_out), k_writer(k_cache);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t sequence = row / size.queries, position = positions[sequence] + row % size.queries;
      rotation.set_position(position);
      for (std::int64_t h = 0; h < size.heads; ++h) {
        const Range head = row_range(row * size.heads + h, dim);
        rotation.turn(q_reader.read(head), q_writer.open(head));
        q_writer.commit();
      }
      for (std::int64_t h = 0; h < size.kv_heads; ++h) {
        const Range head = row_range(row * size.kv_heads + h, dim);
        const Range slot = row_range((sequence * size.kv_heads + h) * size.capacity + position, dim);
        rotation.turn(k_reader.read(head), k_writer.open(slot));
        k_writer.commit();
        v_cache.store(slot, v_reader.read(head));
      }
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    parallel_for(size.sequences * size.queries, grain_for(size.heads * size.head_dim), [&](Range rows) { run(rows); });
  }
};

// RopeAppend with nothing to turn.
Step plain_append(const Context& context, const RopeAppend& op) {
  const AttentionSize size = size_of(context.graph, op);
  return {[=, bytes = row_bytes(context[op.k].dtype, size.head_dim), k = context.data<std::byte>(op.k),
           v = context.data<std::byte>(op.v), k_cache = context.data<std::byte>(op.k_cache),
           v_cache = context.data<std::byte>(op.v_cache),
           positions = context.data<std::int32_t>(op.positions)](std::byte*) {
    split_over_threads(size.sequences * size.queries * size.kv_heads, grain_for(size.head_dim), [&](int, Range heads) {
      for (std::int64_t head = heads.begin; head < heads.end; ++head) {
        const std::int64_t row = head / size.kv_heads, sequence = row / size.queries;
        const std::int64_t slot = (sequence * size.kv_heads + head % size.kv_heads) * size.capacity +
                                  positions[sequence] + row % size.queries;
        std::memcpy(k_cache + slot * bytes, k + head * bytes, bytes);
        std::memcpy(v_cache + slot * bytes, v + head * bytes, bytes);
      }
    });
  }};
}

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

Step lower(const Context& context, const RopeAppend& op) {
  if (!op.frequencies) return plain_append(context, op);
  return {RopeStep{.size = size_of(context.graph, op),
                   .q = context.reals(op.q),
                   .k = context.reals(op.k),
                   .v = context.reals(op.v),
                   .q_out = context.reals(op.q_out),
                   .k_cache = context.reals(op.k_cache),
                   .v_cache = context.reals(op.v_cache),
                   .frequencies = context.data<float>(op.frequencies),
                   .positions = context.data<std::int32_t>(op.positions)}};
}

Step lower(const Context& context, const Attention& op) {
  return {AttentionStep{.size = size_of(context.graph, op),
                        .q = context.reals(op.q),
                        .k_cache = context.reals(op.k_cache),
                        .v_cache = context.reals(op.v_cache),
                        .out = context.reals(op.out),
                        .positions = context.data<std::int32_t>(op.positions)}};
}

}  // namespace gpubench::cpu
