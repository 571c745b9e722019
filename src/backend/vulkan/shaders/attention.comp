// Attention that keeps no scores. A workgroup takes `rows` queries that share a KV head, and goes through the keys
// `threads` at a time: a thread scores one key, and then sums four features of some of the values.
// With `splits`, each takes a share of the keys and leaves its sums, largest score and total, which `combines` joins.
#version 460
#include "common.glsl"
#include "reduce.glsl"

const uint kQuads = (head_dim + 7) / 8 * 2, kSlices = threads >= kQuads ? threads / kQuads : 1;
// How many loads a thread has in flight. With many rows it has arithmetic to hide them behind, and no registers to
// spare.
const uint kKeyLoads = rows > 4 ? 1 : kQuads % 8 == 0 ? 4 : 1, kValueLoads = rows > 4 ? 2 : 4;
shared vec4 scaled_queries[rows * kQuads];
shared float probabilities[threads * rows];
shared uint cache_rows[threads];
shared float subgroup_largest[kMostSubgroups * rows];
shared vec4 slice_sums[threads];

vec4 load_cached(Address cache, uint row, uint quad) {
  if (cache_type != kQ8_0) return load_in_row(cache, cache_type, row * head_dim, 4 * quad, head_dim);
  const uint start = row * cache_row_bytes;
  return load(cache, kI8, start + 4 * quad, 4) * load(cache, kF16, (start + head_dim) / 2 + quad / 8);
}

mat2x4 load_key(uint row, uint quad) {
  if (cache_type != kQ8_0 && head_dim % 8 == 0) return load8(k_cache, cache_type, row * head_dim + 4 * quad);
  return mat2x4(load_cached(k_cache, row, quad), load_cached(k_cache, row, quad + 1));
}

// `query` counts the heads of all rows of q.
void finish(uint query, uint quad, vec4 sum, float largest, float total) {
  const float sink = load_or(largest, sinks, query % heads, q), both = max(largest, sink), shrink = exp(largest - both);
  sum *= shrink;
  total = total * shrink + (sinks != 0 ? exp(sink - both) : 0);
  store_in_row(to, type, query * head_dim, 4 * quad, head_dim, sum / total);
}

uint partial_index(uint query, uint split, uint quad) {
  return 4 * ((query * splits + below(split, splits)) * (kQuads + 1) + quad);
}

void combine() {
  const uint query = group_index(), quad = thread_index();
  if (quad >= kQuads) return;
  float largest = kLowest, total = 0;
  vec4 sum = vec4(0);
  for (uint split = 0; split < splits; ++split)
    largest = max(largest, load(partials, kF32, partial_index(query, split, kQuads)));
  for (uint split = 0; split < splits; ++split) {
    const vec2 own = load(partials, kF32, partial_index(query, split, kQuads), 4).xy;
    const float weight = own.y == 0 ? 0 : exp(own.x - largest);
    total += weight * own.y;
    sum += weight * load(partials, kF32, partial_index(query, split, quad), 4);
  }
  finish(query, quad, sum, largest, total);
}

void write_row(uint query, uint split, uint quad, float largest, float total) {
  vec4 sum = vec4(0);
  for (uint i = 0; i < kSlices; ++i) sum += slice_sums[i * kQuads + quad];
  if (splits == 1) {
    finish(query, quad, sum, largest, total);
    return;
  }
  store(partials, kF32, partial_index(query, split, quad), 4, sum);
  if (quad == 0) store(partials, kF32, partial_index(query, split, kQuads), 4, vec4(largest, total, 0, 0));
}

uint first_key(uint position) { return window != 0 && position >= window ? position + 1 - window : 0; }

void main() {
  if (combines) {
    combine();
    return;
  }
  // The last tiles see the most keys, so they start first.
  const uint sharing = heads / kv_heads, count = queries * sharing, tiles = divide_up(count, rows);
  const uint split = group_index() % splits, first = (tiles - 1 - group_index() / splits % tiles) * rows;
  const uint cache = group_index() / splits / tiles, sequence = cache / kv_heads;
  const uint start = load_integer_or(0, positions, sequence, q);
  // Past the last query the last is done again, and not written.
#define TOKEN(r) (min(first + (r), count - 1) / sharing)
#define QUERY(r) \
  ((sequence * queries + TOKEN(r)) * heads + cache % kv_heads * sharing + min(first + (r), count - 1) % sharing)
#define POSITION(r) (positions != 0 ? start + TOKEN(r) : capacity - 1)

  for (uint i = thread_index(); i < rows * kQuads; i += threads)
    scaled_queries[i] = scale * load_in_row(q, type, QUERY(i / kQuads) * head_dim, i % kQuads * 4, head_dim);
  const uint lowest = first_key(POSITION(0)), highest = POSITION(rows - 1) + 1;
  const uint share = divide_up(divide_up(highest - lowest, splits), threads) * threads;
  const uint begin = lowest + split * share, end = min(begin + share, highest);
  const uint quad = thread_index() % kQuads, slice = thread_index() / kQuads;

  vec4 sums[rows];
  float largest[rows], totals[rows];
  [[unroll]] for (uint r = 0; r < rows; ++r) {
    sums[r] = vec4(0);
    largest[r] = kLowest;
    totals[r] = 0;
  }
  barrier();
  [[dont_unroll]] for (uint keys = begin; keys < end; keys += threads) {
    const uint key = keys + thread_index(), cache_row = cache * capacity + key % capacity;
    float scores[rows];
    [[unroll]] for (uint r = 0; r < rows; ++r) scores[r] = 0;
    [[dont_unroll]] for (uint next = 0; next < kQuads && key < end; next += 2 * kKeyLoads) {
      mat2x4 features[kKeyLoads];
      [[unroll]] for (uint j = 0; j < kKeyLoads; ++j) features[j] = load_key(cache_row, next + 2 * j);
      [[unroll]] for (uint j = 0; j < kKeyLoads * rows; ++j) {
        const uint r = j % rows, at = r * kQuads + next + j / rows * 2;
        scores[r] +=
            dot(scaled_queries[at], features[j / rows][0]) + dot(scaled_queries[at + 1], features[j / rows][1]);
      }
    }
    bool seen[rows];
    [[unroll]] for (uint r = 0; r < rows; ++r) {
      seen[r] = key < end && key <= POSITION(r) && key >= first_key(POSITION(r));
      const float most = subgroupMax(seen[r] ? scores[r] : kLowest);
      if (subgroupElect()) subgroup_largest[gl_SubgroupID * rows + r] = most;
    }
    barrier();
    [[unroll]] for (uint r = 0; r < rows; ++r) {
      float most = largest[r];
      for (uint i = 0; i < gl_NumSubgroups; ++i) most = max(most, subgroup_largest[i * rows + r]);
      const float shrink = exp(max(largest[r] - most, -200)), probability = seen[r] ? exp(scores[r] - most) : 0;
      largest[r] = most;
      sums[r] *= shrink;
      totals[r] = totals[r] * shrink + probability;
      probabilities[thread_index() * rows + r] = probability;
    }
    cache_rows[thread_index()] = cache_row;
    barrier();
    const uint present = min(threads, end - keys);
    [[dont_unroll]] for (uint next = slice; next < present && slice < kSlices; next += kValueLoads * kSlices) {
      vec4 features[kValueLoads];
      [[unroll]] for (uint j = 0; j < kValueLoads; ++j) features[j] =
          load_cached(v_cache, cache_rows[below(next + j * kSlices, present)], quad);
      [[unroll]] for (uint j = 0; j < kValueLoads; ++j) {
        const uint i = below(next + j * kSlices, present);
        if (i != next + j * kSlices) features[j] = vec4(0);
        [[unroll]] for (uint r = 0; r < rows; ++r) sums[r] += probabilities[i * rows + r] * features[j];
      }
    }
  }

  [[unroll]] for (uint r = 0; r < rows; ++r) {
    const float total = workgroup_sum(totals[r]);
    slice_sums[thread_index()] = sums[r];
    barrier();
    if (slice == 0 && first + r < count) write_row(QUERY(r), split, quad, largest[r], total);
  }
}
