#include "backend/cpu/kv_cache.hpp"

#include <cmath>
#include <cstring>
#include <vector>

namespace gpubench::cpu {
namespace {

constexpr int kCacheBlock = block_format(DType::q8_0).weights;

void quantize_head(const float* values, std::int64_t count, std::byte* row) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  for (std::int64_t first = 0; first < count; first += kCacheBlock) {
    std::int32_t largest_bits = 0;  // Magnitudes order as their bits do, and so NaN wins.
    for (int i = 0; i < kCacheBlock; ++i) {
      largest_bits = std::max(largest_bits, std::bit_cast<std::int32_t>(values[first + i]) & 0x7FFFFFFF);
    }
    const float d = std::bit_cast<float>(largest_bits) / 127, divisor = d == 0 ? 1 : d;
#pragma omp simd
    for (std::int64_t i = first; i < first + kCacheBlock; ++i) {
      row[i] = static_cast<std::byte>(std::bit_cast<std::uint32_t>(values[i] / divisor + kRounder));
    }
    reinterpret_cast<Half*>(row + count)[first / kCacheBlock] = static_cast<Half>(d);
  }
}

void dequantize_head(const std::byte* row, std::int64_t count, float* to) {
  const auto* codes = reinterpret_cast<const std::int8_t*>(row);
  for (std::int64_t first = 0; first < count; first += kCacheBlock) {
    const float d = reinterpret_cast<const Half*>(row + count)[first / kCacheBlock];
#pragma omp simd
    for (int i = 0; i < kCacheBlock; ++i) to[first + i] = d * codes[first + i];
  }
}

}  // namespace

KvCache::KvCache(const Context& context, TensorId cache)
    : data_(context.data<std::byte>(cache)),
      type_(context[cache].dtype),
      capacity_(context[cache].shape[2]),
      head_dim_(context[cache].columns()) {}

Range KvCache::adjacent(Range positions, std::int64_t most) const {
  return {positions.begin,
          positions.begin + std::min({positions.size(), most, capacity_ - positions.begin % capacity_})};
}

void KvCache::store(std::int64_t head, std::int64_t position, const float* values) const {
  if (!is_quantized(type_)) return Reals{row(head, position), type_}.store({0, head_dim_}, values);
  vectorized([&] { quantize_head(values, head_dim_, row(head, position)); });
}

void KvCache::load(std::int64_t head, Range positions, float* to) const {
  while (positions.size() > 0) {
    const std::int64_t count = adjacent(positions, capacity_).size(), stride = row_bytes(type_, head_dim_);
    std::byte* from = row(head, positions.begin);
    if (is_quantized(type_)) {
      vectorized([=, dim = head_dim_] {
        for (std::int64_t r = 0; r < count; ++r) dequantize_head(from + r * stride, dim, to + r * dim);
      });
    } else {
      Reals{from, type_}.load({0, count * head_dim_}, to);
    }
    positions.begin += count;
    to += count * head_dim_;
  }
}

void KvCache::for_each_part(std::int64_t head, Range positions,
                            const std::function<void(const Matrix&, Range)>& body) const {
  constexpr std::int64_t kWidenedRows = 32;  // They stay in the first-level cache.
  thread_local std::vector<float> widened;
  for (Range left = positions; left.size() > 0;) {
    const Range part = adjacent(left, is_quantized(type_) ? kWidenedRows : capacity_);
    Matrix rows{row(head, part.begin), type_, head_dim_};
    if (is_quantized(type_)) {
      widened.resize(kWidenedRows * head_dim_);
      load(head, part, widened.data());
      rows = {reinterpret_cast<const std::byte*>(widened.data()), DType::f32, head_dim_};
    }
    body(rows, part.shifted(-positions.begin));
    left.begin = part.end;
  }
}

}  // namespace gpubench::cpu
