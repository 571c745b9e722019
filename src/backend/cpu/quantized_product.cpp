// Each lane of a vector is another output, so no sum ever crosses lanes, and x is broadcast four codes at a time.
#include "backend/cpu/quantized_product.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "backend/cpu/blocks.hpp"

namespace gpubench::cpu {
namespace {

constexpr int kPanelTiles = 2, kRowsAtOnce = 3;

// The 32 values of group g of a tile.
void quantize_group(const float* values, float d, int g, Int8Rows::Tile& to) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float divisor = d == 0 ? 1 : d;
  std::int32_t codes[kSmallBlock], low = 0, high = 0;
  for (int i = 0; i < kSmallBlock; ++i) {
    codes[i] = std::bit_cast<std::int32_t>(values[i] / divisor + kRounder) - std::bit_cast<std::int32_t>(kRounder);
  }
  for (int i = 0; i < kSmallBlock; ++i) to.codes[g * kSmallBlock + i] = static_cast<std::int8_t>(codes[i]);
  for (int i = 0; i < 16; ++i) {
    low += codes[i];
    high += codes[16 + i];
  }
  to.sums_of_16[paired_place(2 * g)] = static_cast<std::int16_t>(low);
  to.sums_of_16[paired_place(2 * g + 1)] = static_cast<std::int16_t>(high);
  to.sums_of_32[paired_place(g)] = static_cast<std::int16_t>(low + high);
  to.d[g] = d;
  to.value_sums[g] = d * static_cast<float>(low + high);
}

template <int kBlock>
void quantize_row(const float* values, std::int64_t count, Int8Rows::Tile* tiles, std::int64_t tile_stride) {
  for (std::int64_t first = 0; first < count; first += kBlock) {
    std::int32_t largest_bits = 0;  // Magnitudes order as their bits do, and so NaN wins.
    for (int i = 0; i < kBlock; ++i) {
      largest_bits = std::max(largest_bits, std::bit_cast<std::int32_t>(values[first + i]) & 0x7FFFFFFF);
    }
    const float d = std::bit_cast<float>(largest_bits) / 127;
    for (std::int64_t i = first; i < first + kBlock; i += kSmallBlock) {
      quantize_group(values + i, d, i % kTileColumns / kSmallBlock, tiles[i / kTileColumns * tile_stride]);
    }
  }
}

// The sums of kRows rows of x and kTiles tiles, in registers.
template <class Isa, Coding kCoding, int kRows, int kTiles>
class Accumulator {
 public:
  Accumulator(const Scales<typename Isa::Base>* scales, const Int8Rows::Tile* x) : scales_(scales), x_(x) {}

  // codes[t * tile_stride + i] holds codes 4 i to 4 i + 3 of this group of tile t.
  void add_group(int group, const typename Isa::Words* codes, int tile_stride) {
    const Words ones = Words{} + 0x00010001;
#pragma GCC unroll 8
    for (int first = 0; first < kSteps; first += kStepsInPartial) {
      Words partial[kRows][kTiles] = {};
#pragma GCC unroll 8
      for (int i = first; i < first + kStepsInPartial; ++i) {
        for_each_sum([&](int r, int t) {
          Words four;
          Isa::broadcast(x_[r].codes + std::int64_t{group} * kCoding.group + 4 * i, four);
          Isa::template add_byte_products<kCoding.bits == 8>(codes[t * tile_stride + i], four, partial[r][t]);
        });
      }
      for_each_sum([&](int r, int t) {
        Isa::add_scaled(partial[r][t], kCoding.super_block ? scales_[t].scales[group] : ones, dots_[r][t]);
      });
    }
    if constexpr (!kCoding.super_block) end_block(group);
  }

  void add_to(Sums sums) {
    if constexpr (kCoding.super_block) end_super_block();
    for_each_sum([&](int r, int t) {
      Floats sum;
      std::memcpy(&sum, sums.row(r) + t * Isa::kLanes, sizeof sum);
      sum += totals_[r][t];
      std::memcpy(sums.row(r) + t * Isa::kLanes, &sum, sizeof sum);
    });
  }

 private:
  using Words = typename Isa::Words;
  using Ints = typename Isa::Ints;
  using Floats = typename Isa::Floats;

  // A step takes four codes. So many steps cannot overflow an int16: 8 * 2 * 15 * 127 for codes of four bits.
  static constexpr int kSteps = kCoding.group / 4;
  static constexpr int kStepsInPartial = Isa::kWidePartials ? kSteps : std::clamp(128 >> kCoding.bits, 1, kSteps);

  static void for_each_sum(const auto& body) {
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 2
      for (int t = 0; t < kTiles; ++t) body(r, t);
    }
  }

  void end_block(int block) {
    for_each_sum([&](int r, int t) {
      Floats d, value_sum;
      Isa::broadcast(&x_[r].d[block], d);
      Isa::broadcast(&x_[r].value_sums[block], value_sum);
      totals_[r][t] += __builtin_convertvector(dots_[r][t], Floats) * (scales_[t].d[block] * d);
      if constexpr (kCoding.bits < 8) totals_[r][t] -= scales_[t].dmin[block] * value_sum;
      dots_[r][t] = Ints{};
    });
  }

  void end_super_block() {
    Ints below[kRows][kTiles] = {};
    constexpr int kPairs = kCoding.bits < 8 ? kTileColumns / kCoding.group / 2 : 0;
#pragma GCC unroll 4
    for (int pair = 0; pair < kPairs; ++pair) {
      for_each_sum([&](int r, int t) {
        Words two;
        Isa::broadcast((kCoding.group == 16 ? x_[r].sums_of_16 : x_[r].sums_of_32) + 2 * pair, two);
        Isa::add_pair_products(scales_[t].minimums[pair], two, below[r][t]);
      });
    }
    for_each_sum([&](int r, int t) {
      Floats d;
      Isa::broadcast(x_[r].d, d);
      Floats total = scales_[t].d[0] * __builtin_convertvector(dots_[r][t], Floats);
      if constexpr (kCoding.bits < 8) total -= scales_[t].dmin[0] * __builtin_convertvector(below[r][t], Floats);
      totals_[r][t] = d * total;
    });
  }

  const Scales<typename Isa::Base>* scales_;
  const Int8Rows::Tile* x_;
  Ints dots_[kRows][kTiles] = {};
  Floats totals_[kRows][kTiles] = {};
};

// Fetches the next weights a little at a time, so that memory and arithmetic are busy together.
// A prefetch never faults, so it may run past the matrix.
class Prefetcher {
 public:
  // Covers `bytes` in `steps` calls.
  Prefetcher(const std::byte* first, std::int64_t bytes, std::int64_t steps)
      : next_(first), step_(divide_up(bytes, steps)) {}

  // A step is at most kBytes. Asking for a line twice is cheaper than a branch.
  template <int kBytes>
  void advance() {
#pragma GCC unroll 8
    for (int offset = 0; offset < kBytes; offset += 64) __builtin_prefetch(next_ + offset);
    next_ += step_;
  }

 private:
  const std::byte* next_;
  std::int64_t step_;
};

// kPanelTiles * Isa::kLanes rows of a matrix, and the rows of x to multiply them with.
struct Panel {
  Matrix weights;
  const std::byte* next;  // The weights to prefetch.
  Int8Rows x;
  Range rows;
  Sums sums;

  const Int8Rows::Tile* inputs(Range columns) const {
    return x.tiles + columns.begin / kTileColumns * x.rows + rows.begin;
  }
};

// The stored size of one group of a tile.
constexpr int group_bytes(DType type, int lanes) {
  const BlockFormat format = block_format(type);
  return divide_up(lanes * format.bytes * coding_of(type).group, format.weights);
}

// Codes go straight from the decoder to the product.
template <class Isa, DType kType>
void multiply_one_row(const Panel panel) {
  static constexpr Coding kCoding = coding_of(kType);
  Prefetcher prefetcher(panel.next, kPanelTiles * Isa::kLanes * panel.weights.stride,
                        kPanelTiles * panel.weights.columns / kCoding.group);
  for (int t = 0; t < kPanelTiles; ++t) {
    for_each_tile({0, panel.weights.columns}, kTileColumns, [&](Range columns) {
      Scales<typename Isa::Base> scales;
      Accumulator<Isa, kCoding, 1, 1> sums(&scales, panel.inputs(columns));
      decode(StoredBlocks<typename Isa::Base, kType>(panel.weights.from(t * Isa::kLanes), columns), scales,
             [&](int group, const auto* codes) {
               prefetcher.advance<group_bytes(kType, Isa::kLanes)>();
               sums.add_group(group, codes, 0);
             });
      sums.add_to(panel.sums.from(0, t * Isa::kLanes));
    });
  }
}

// Some columns of a panel, whose codes wait in the first-level cache while all the rows pass by. Its two steps are
// compiled apart, so that types and instruction sets share what they can.
template <class Base>
struct DecodedPanel {
  static constexpr int kTileSteps = kTileColumns / 4;
  Scales<Base> scales[kPanelTiles];
  alignas(64) typename Base::Words codes[kPanelTiles * kTileSteps];
};

template <class Base, DType kType, int kPrefetchBytes>
void decode_panel(const Matrix& weights, Range columns, Prefetcher& prefetcher, DecodedPanel<Base>& to) {
  Base::run([&to, &prefetcher, weights, columns] {
    constexpr int kGroupSteps = coding_of(kType).group / 4;
    Prefetcher own = prefetcher;
    for (int t = 0; t < kPanelTiles; ++t) {
      typename Base::Words* codes = to.codes + t * to.kTileSteps;
      decode(StoredBlocks<Base, kType>(weights.from(t * Base::kLanes), columns), to.scales[t],
             [&](int group, const auto* decoded) {
               own.advance<kPrefetchBytes>();
#pragma GCC unroll 8
               for (int i = 0; i < kGroupSteps; ++i) codes[group * kGroupSteps + i] = decoded[i];
             });
    }
    prefetcher = own;
  });
}

template <class Isa, Coding kCoding, int kPrefetchBytes>
void multiply_decoded(const DecodedPanel<typename Isa::Base>& from, const Panel& panel, Range columns,
                      Prefetcher& prefetcher) {
  Isa::run([&from, &prefetcher, x = panel.inputs(columns), out = panel.sums, rows = panel.rows.size(),
            groups = columns.size() / kCoding.group] {
    Prefetcher own = prefetcher;
    for_each_run<kRowsAtOnce>({0, rows}, [&](std::int64_t first, auto count) {
      if constexpr (count.value > 1) {  // Of two rows or more, none is left alone.
        Accumulator<Isa, kCoding, count.value, kPanelTiles> sums(from.scales, x + first);
        for (int group = 0; group < groups; ++group) {
          own.advance<kPrefetchBytes>();
          sums.add_group(group, from.codes + group * (kCoding.group / 4), from.kTileSteps);
        }
        sums.add_to(out.from(first, 0));
      }
    });
    prefetcher = own;
  });
}

template <class Isa, DType kType>
void multiply_rows(const Panel& panel) {
  static constexpr Coding kCoding = coding_of(kType);
  constexpr int kPrefetchBytes = divide_up(kPanelTiles * group_bytes(kType, Isa::kLanes) / (kPanelTiles + 1), 64) * 64;
  Prefetcher prefetcher(
      panel.next, kPanelTiles * Isa::kLanes * panel.weights.stride,
      (kPanelTiles + divide_up(panel.rows.size(), kRowsAtOnce)) * panel.weights.columns / kCoding.group);
  DecodedPanel<typename Isa::Base> decoded;
  for_each_tile({0, panel.weights.columns}, kTileColumns, [&](Range columns) {
    decode_panel<typename Isa::Base, kType, kPrefetchBytes>(panel.weights, columns, prefetcher, decoded);
    multiply_decoded<Isa, kCoding, kPrefetchBytes>(decoded, panel, columns, prefetcher);
  });
}

template <class Isa>
void multiply_with(const Int8Rows& x, Range rows, const Matrix& matrix, Range outputs, Sums sums) {
  constexpr int kOutputs = kPanelTiles * Isa::kLanes;
  static_assert(Sums::kPadding % kOutputs == 0);
  std::vector<std::byte> padded;
  for_each_tile(outputs, kOutputs, [&](Range part) {
    Panel panel{matrix.from(part.begin), matrix.row(part.end), x, rows, sums.from(0, part.begin - outputs.begin)};
    if (part.size() < kOutputs) {
      padded.assign(matrix.row(part.begin), matrix.row(part.end));
      padded.resize(kOutputs * matrix.stride);
      panel.weights.data = padded.data();
    }
    for (std::int64_t r = 0; r < rows.size(); ++r) std::fill_n(panel.sums.row(r), kOutputs, 0.0F);
    with_quantized_type(matrix.type, [&]<DType kType>() {
      if (rows.size() == 1) return Isa::run([&] { multiply_one_row<Isa, kType>(panel); });
      multiply_rows<Isa, kType>(panel);
    });
  });
}

}  // namespace

void Int8Rows::quantize(std::int64_t row, const float* values, std::int64_t count, int block) const {
  vectorized([&] {
    block == kSmallBlock ? quantize_row<kSmallBlock>(values, count, tiles + row, rows)
                         : quantize_row<kTileColumns>(values, count, tiles + row, rows);
  });
}

int int8_block_for(DType type) { return coding_of(type).super_block ? kTileColumns : kSmallBlock; }

void multiply(const Int8Rows& x, Range rows, const Matrix& matrix, Range outputs, Sums sums) {
#ifdef __x86_64__
  if (has(InstructionSet::avx_vnni)) return multiply_with<simd::Vnni<false>>(x, rows, matrix, outputs, sums);
  if (has(InstructionSet::avx512_vnni)) return multiply_with<simd::Vnni<true>>(x, rows, matrix, outputs, sums);
  if (has_avx2()) return multiply_with<simd::Avx2>(x, rows, matrix, outputs, sums);
#endif
  multiply_with<simd::Portable>(x, rows, matrix, outputs, sums);
}

std::string_view quantized_product_instructions() {
  if (has(InstructionSet::avx_vnni) || has(InstructionSet::avx512_vnni)) return "vnni";
  return has_avx2() ? "avx2" : "portable";
}

}  // namespace gpubench::cpu
