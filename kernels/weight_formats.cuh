// How a thread reads its share of a row of weights (gpubench/quantized.hpp gives the layouts).
//
// A chunk is the weights behind one 16-byte load, so that neighbouring lanes read neighbouring chunks. It has one
// or two pieces: runs of consecutive columns, which in a quantized format are 16 integers with one scale.
// `fetch` only loads, into kRegisters registers; `piece` unpacks the integers; and `quad` gives four of a piece's
// weights as floats.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "gpubench/quantized.hpp"
#include "kernels/array.cuh"

namespace gpubench::kernels {

struct WeightRow {
  const std::uint8_t* bytes;
  int columns;
  DType type;

  // Item `index` of the plane that has `before` bytes of each block of `weights` in front of it.
  template <class T>
  __device__ T load(unsigned index, unsigned before = 0, unsigned weights = 1) const {
    return __ldg(reinterpret_cast<const T*>(bytes + columns / weights * before) + index);
  }
};

// ---- Real types ----

// For rows of a multiple of 8 columns.
template <DType Type>
struct RealFormat {
  static constexpr int kPieces = 1, kPieceColumns = 16 / size_of(Type), kGap = 1, kRegisters = 4;
  static constexpr bool kAligned = true;
  using Raw = uint4;

  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) { return row.load<uint4>(chunk); }
  __device__ static Raw piece(const Raw& raw, unsigned /*chunk*/, int /*which*/) { return raw; }
  __device__ static float4 quad(const Raw& raw, int index) {
    if (Type == DType::f32) return as_floats(raw);
    return index == 0 ? widen_quad(raw.x, raw.y, Type) : widen_quad(raw.z, raw.w, Type);
  }
};

// For any real type and any width.
struct UnalignedFormat {
  static constexpr int kPieces = 1, kPieceColumns = 4, kGap = 1, kRegisters = 4;
  static constexpr bool kAligned = false;
  using Raw = float4;

  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    const Array values{const_cast<std::uint8_t*>(row.bytes), row.type};
    const auto at = [&](int column) { return column < row.columns ? load_real(values, column) : 0; };
    const int first = static_cast<int>(chunk) * kPieceColumns;
    return {at(first), at(first + 1), at(first + 2), at(first + 3)};
  }
  __device__ static Raw piece(const Raw& raw, unsigned /*chunk*/, int /*which*/) { return raw; }
  __device__ static float4 quad(const Raw& raw, int /*index*/) { return raw; }
};

// ---- Quantized types ----

// Weight i is scale * (signed byte i of q) - offset.
struct Piece {
  std::uint32_t q[4];
  float scale, offset;
};

enum class Offset : std::uint8_t {
  none,         // The integers are signed.
  whole_steps,  // They are below 128, and the offset is a small multiple of the scale.
  any,          // They are below 128.
  per_piece,    // The same, but the two pieces of 32 columns have an offset each.
};

// The second piece of a chunk lies `Gap` pieces after the first.
template <int Pieces, int Gap, Offset Kind>
struct QuantizedFormat {
  static constexpr int kPieces = Pieces, kPieceColumns = 16, kGap = Gap;
  static constexpr bool kAligned = true, kHasOffset = Kind != Offset::none, kHasMinimum = Kind == Offset::any;
  static constexpr int kZero = 0;                // The offset, where it is whole steps.
  static constexpr bool kScalePerPiece = false;  // Else 32 columns share their scale.
  static constexpr bool kMinimumPerPiece = Kind == Offset::per_piece;

  // Converting an integer runs at a fraction of the fp32 rate, so each byte is dropped into a float's mantissa.
  __device__ static float weight(const Piece& piece, std::uint32_t word, unsigned byte) {
    if (Kind == Offset::none) {
      return (__uint_as_float(__byte_perm(word ^ 0x80808080U, 0x4B000000U, 0x7440 | byte)) - (0x1p23F + 128)) *
             piece.scale;
    }
    const float plus_128 = __uint_as_float(__byte_perm(word, 0x43000000U, 0x7044 | byte << 8));
    if (Kind == Offset::whole_steps) return fmaf(plus_128, piece.scale, -128 * piece.scale - piece.offset);  // Exact.
    return fmaf(plus_128 - 128, piece.scale, -piece.offset);
  }
  __device__ static float4 quad_of(const Piece& piece, std::uint32_t word) {
    return {weight(piece, word, 0), weight(piece, word, 1), weight(piece, word, 2), weight(piece, word, 3)};
  }
  __device__ static float4 quad(const Piece& piece, int index) { return quad_of(piece, piece.q[index]); }
};

// The low (0) or high (1) nibble of every byte.
__device__ inline Piece nibbles(uint4 bytes, int which, float scale, float offset) {
  const auto of = [&](std::uint32_t word) { return word >> (4 * which) & 0x0F0F0F0FU; };
  return {{of(bytes.x), of(bytes.y), of(bytes.z), of(bytes.w)}, scale, offset};
}

// Puts the bits `mask << shift` of every byte of `high` above the nibbles.
__device__ inline Piece with_high_bits(Piece piece, uint4 high, unsigned shift, std::uint32_t mask) {
  const std::uint32_t words[4] = {high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) piece.q[i] |= (words[i] >> shift & mask * 0x01010101U) << 4;
  return piece;
}

// For a block of 32, whose fifth bits are in the order of its columns.
__device__ inline Piece with_fifth_bits(Piece piece, std::uint32_t bits, int which) {
  // The product moves bit i of four to the bottom of byte i.
  const auto spread = [&](int word) { return (bits >> (16 * which + 4 * word) & 0xFU) * 0x00204081U; };
  return with_high_bits(piece, {spread(0), spread(1), spread(2), spread(3)}, 0, 1);
}

// The codebook's value for the low (0) or high (1) nibble of every byte.
template <DType Type>
__device__ Piece looked_up(uint4 bytes, int which, float scale) {
  constexpr Codebook kBook = codebook_of(Type);
  constexpr std::uint32_t kA = kBook.word(0), kB = kBook.word(1), kC = kBook.word(2), kD = kBook.word(3);
  // A permute chooses among eight bytes, by each of the four lowest nibbles.
  const auto four = [](std::uint32_t codes) {
    return __byte_perm(__byte_perm(kA, kB, codes), __byte_perm(kC, kD, codes), 0x3210 | (codes >> 1 & 0x4444));
  };
  const Piece plain = nibbles(bytes, which, scale, 0);
  Piece piece = plain;
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const std::uint32_t both = plain.q[i] | plain.q[i + 1] << 4, early = four(both), late = four(both >> 16);
    piece.q[i] = __byte_perm(early, late, 0x6420);
    piece.q[i + 1] = __byte_perm(early, late, 0x7531);
  }
  return piece;
}

struct Q8_0 : QuantizedFormat<1, 1, Offset::none> {
  static constexpr int kRegisters = 5;
  struct Raw {
    uint4 q;
    std::uint32_t d;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    return {row.load<uint4>(chunk), row.load<std::uint16_t>(chunk / 2, 32, 32)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned /*chunk*/, int /*which*/) {
    return {{raw.q.x, raw.q.y, raw.q.z, raw.q.w}, half_at(raw.d), 0};
  }
};

struct Q4_0 : QuantizedFormat<2, 1, Offset::whole_steps> {
  static constexpr int kRegisters = 5, kZero = 8;
  struct Raw {
    uint4 q;
    std::uint32_t d;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    return {row.load<uint4>(chunk), row.load<std::uint16_t>(chunk, 16, 32)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned /*chunk*/, int which) {
    return nibbles(raw.q, which, half_at(raw.d), kZero * half_at(raw.d));
  }
};

struct Q5_0 : QuantizedFormat<2, 1, Offset::whole_steps> {
  static constexpr int kRegisters = 6, kZero = 16;
  struct Raw {
    uint4 q;
    std::uint32_t high, d;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    return {row.load<uint4>(chunk), row.load<std::uint32_t>(chunk, 16, 32), row.load<std::uint16_t>(chunk, 20, 32)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned /*chunk*/, int which) {
    return with_fifth_bits(nibbles(raw.q, which, half_at(raw.d), kZero * half_at(raw.d)), raw.high, which);
  }
};

// Also q4_1, whose fifth bits are zeros.
struct Q5_1 : QuantizedFormat<2, 1, Offset::any> {
  static constexpr int kRegisters = 6;
  struct Raw {
    uint4 q;
    std::uint32_t high, d_and_m;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    const bool five_bits = row.type == DType::q5_1;
    return {row.load<uint4>(chunk), five_bits ? row.load<std::uint32_t>(chunk, 16, 32) : 0,
            row.load<std::uint32_t>(chunk, five_bits ? 20 : 16, 32)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned /*chunk*/, int which) {
    return with_fifth_bits(nibbles(raw.q, which, half_at(raw.d_and_m), -half_at(raw.d_and_m >> 16)), raw.high, which);
  }
};

// Also iq4_nl, whose blocks are like its groups, with d as their whole scale.
struct IQ4_XS : QuantizedFormat<2, 1, Offset::none> {
  static constexpr int kRegisters = 6;
  static constexpr std::uint32_t kNoScale = 0x100;
  struct Raw {
    uint4 q;
    std::uint32_t d_and_high, low;  // The high bits of all eight scales, and the low bits of two.
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    const uint4 q = row.load<uint4>(chunk);
    if (row.type == DType::iq4_nl) return {q, row.load<std::uint16_t>(chunk, 16, 32), kNoScale};
    return {q, row.load<std::uint32_t>(chunk / 8 * 2, 128, 256),
            row.load<std::uint8_t>(chunk / 8 * 8 + 4 + chunk % 8 / 2, 128, 256)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned chunk, int which) {
    const std::uint32_t six_bits = (raw.low >> (chunk % 2 * 4) & 15) | (raw.d_and_high >> (12 + chunk % 8 * 2) & 48);
    const float steps = raw.low == kNoScale ? 1 : static_cast<float>(six_bits) - 32;
    return looked_up<DType::iq4_xs>(raw.q, which, half_at(raw.d_and_high) * steps);
  }
};

struct MXFP4 : QuantizedFormat<2, 1, Offset::none> {
  static constexpr int kRegisters = 5;
  struct Raw {
    uint4 q;
    std::uint32_t e;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    return {row.load<uint4>(chunk), row.load<std::uint8_t>(chunk, 16, 32)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned /*chunk*/, int which) {
    const std::uint32_t scale = raw.e < 2 ? (raw.e + 1) << 21 : (raw.e - 1) << 23;  // The first two are subnormal.
    return looked_up<DType::mxfp4>(raw.q, which, __uint_as_float(scale));
  }
};

// q2_k and q3_k: a block is 8 chunks, placed as those of q4_k, so two lanes load the same 16 bytes. A piece's own scale
// is small enough to multiply its integers by, which leaves the whole block one scale.
template <Offset Kind>
struct TwoBitFormat : QuantizedFormat<2, 2, Kind> {
  __device__ static uint4 fetch_pairs(const WeightRow& row, unsigned chunk) {
    return row.load<uint4>(chunk / 4 * 2 + chunk % 2);
  }
  __device__ static std::uint32_t pairs(std::uint32_t word, unsigned chunk, int which) {
    return word >> (2 * ((chunk & 2) + which)) & 0x03030303U;
  }
  // Of the four groups of 16 that chunks 2t and 2t + 1 have.
  __device__ static std::uint32_t own_byte(std::uint32_t four, unsigned chunk, int which) {
    return four >> (16 * which + chunk % 2 * 8) & 0xFF;
  }
};

struct Q2_K : TwoBitFormat<Offset::per_piece> {
  static constexpr int kRegisters = 6;
  struct Raw {
    uint4 q;
    std::uint32_t scales, d_and_dmin;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    return {fetch_pairs(row, chunk), row.load<std::uint32_t>(chunk / 2, 64, 256),
            row.load<std::uint32_t>(chunk / 8, 80, 256)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned chunk, int which) {
    const std::uint32_t byte = own_byte(raw.scales, chunk, which);
    const auto of = [&](std::uint32_t word) { return pairs(word, chunk, which) * (byte & 15); };
    return {{of(raw.q.x), of(raw.q.y), of(raw.q.z), of(raw.q.w)},
            half_at(raw.d_and_dmin),
            half_at(raw.d_and_dmin >> 16) * static_cast<float>(byte >> 4)};
  }
  // d for the first piece of 32 columns and -dmin for the second, with the piece's integer minimum in the four lowest
  // bits, which a widened fp16 leaves free.
  __device__ static float scale_and_minimum(const Raw& raw, unsigned chunk, int which) {
    const float scale = chunk % 2 == 0 ? half_at(raw.d_and_dmin) : -half_at(raw.d_and_dmin >> 16);
    return __uint_as_float((__float_as_uint(scale) & ~15U) | own_byte(raw.scales, chunk, which) >> 4);
  }
};

struct Q3_K : TwoBitFormat<Offset::none> {
  static constexpr int kRegisters = 11;
  struct Raw {
    uint4 low, high;
    std::uint32_t low_scales, high_scales, d;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    const unsigned block = chunk / 8;
    return {fetch_pairs(row, chunk), row.load<uint4>(block * 2 + chunk % 2, 64, 256),
            row.load<std::uint32_t>(block * 3 + chunk / 2 % 2, 96, 256),
            row.load<std::uint32_t>(block * 3 + 2, 96, 256), row.load<std::uint16_t>(block, 108, 256)};
  }
  // scale * (q - 4) reaches 128, so the integers and d are both negated. With 128 added, no byte borrows or carries.
  __device__ static Piece piece(const Raw& raw, unsigned chunk, int which) {
    const std::uint32_t six_bits =
        (raw.low_scales >> (chunk & 4) & 0x0F0F0F0FU) | (raw.high_scales >> (chunk & 6) & 0x03030303U) << 4;
    const std::uint32_t scale = own_byte(six_bits, chunk, which) - 32;
    const auto of = [&](std::uint32_t low, std::uint32_t high) {
      const std::uint32_t q = pairs(low, chunk, which) | (high >> ((chunk & 6) + which) & 0x01010101U) << 2;
      return ((128 + 4 * scale) * 0x01010101U - scale * q) ^ 0x80808080U;
    };
    return {
        {of(raw.low.x, raw.high.x), of(raw.low.y, raw.high.y), of(raw.low.z, raw.high.z), of(raw.low.w, raw.high.w)},
        -half_at(raw.d),
        0};
  }
};

// q4_k and q5_k: a block is 8 chunks and 8 groups of 32 weights. Chunks 2t and 2t + 1 share groups 2t and 2t + 1.
struct GroupedFormat : QuantizedFormat<2, 2, Offset::any> {
  __device__ static unsigned group_of(unsigned chunk, int which) { return (chunk & 6) + which; }

  // The header holds d, dmin, and a 6-bit scale and minimum for each group.
  __device__ static Piece low_bits(uint4 header, uint4 q, unsigned chunk, int which) {
    const auto six_bits = [&](std::uint32_t early, std::uint32_t late) {
      const std::uint32_t four = chunk & 4 ? (late & 0x0F0F0F0FU) | (early >> 2 & 0x30303030U) : early;
      return static_cast<float>(four >> (group_of(chunk, which) % 4 * 8) & 63);
    };
    return nibbles(q, which, half_at(header.x) * six_bits(header.y, header.w),
                   half_at(header.x >> 16) * six_bits(header.z, header.w >> 4));
  }
};

struct Q4_K : GroupedFormat {
  static constexpr int kRegisters = 8;
  struct Raw {
    uint4 header, q;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    const unsigned block = chunk / 8 * 9;
    return {row.load<uint4>(block), row.load<uint4>(block + 1 + chunk % 8)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned chunk, int which) {
    return low_bits(raw.header, raw.q, chunk, which);
  }
};

struct Q5_K : GroupedFormat {
  static constexpr int kRegisters = 12;
  struct Raw {
    uint4 header, high, q;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    const unsigned block = chunk / 8 * 11;
    return {row.load<uint4>(block), row.load<uint4>(block + 1 + chunk % 2), row.load<uint4>(block + 3 + chunk % 8)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned chunk, int which) {
    return with_high_bits(low_bits(raw.header, raw.q, chunk, which), raw.high, group_of(chunk, which), 1);
  }
};

// Each half of a block is 4 chunks, which share 32 bytes of high bits and 8 scales.
struct Q6_K : QuantizedFormat<2, 4, Offset::whole_steps> {
  static constexpr int kRegisters = 11, kZero = 32;
  static constexpr bool kScalePerPiece = true;
  struct Raw {
    uint4 low, high;
    uint2 scales;
    std::uint32_t d;
  };
  __device__ static Raw fetch(const WeightRow& row, unsigned chunk) {
    return {row.load<uint4>(chunk), row.load<uint4>(chunk / 4 * 2 + chunk % 2, 128, 256),
            row.load<uint2>(chunk / 4, 192, 256), row.load<std::uint16_t>(chunk / 8, 208, 256)};
  }
  __device__ static Piece piece(const Raw& raw, unsigned chunk, int which) {
    const auto steps = static_cast<std::int8_t>((which == 0 ? raw.scales.x : raw.scales.y) >> (chunk % 4 * 8));
    const float scale = half_at(raw.d) * static_cast<float>(steps);
    return with_high_bits(nibbles(raw.low, which, scale, kZero * scale), raw.high, 4 * which + (chunk & 2), 3);
  }
};

// Calls `body` with the format of a quantized type. Each format is compiled into every kernel, so like types share one.
template <class Body>
void with_quantized_format(DType type, const Body& body) {
  switch (type) {
    case DType::q8_0: return body(Q8_0{});
    case DType::q4_0: return body(Q4_0{});
    case DType::q5_0: return body(Q5_0{});
    case DType::q4_1:
    case DType::q5_1: return body(Q5_1{});
    case DType::iq4_nl:
    case DType::iq4_xs: return body(IQ4_XS{});
    case DType::mxfp4: return body(MXFP4{});
    case DType::q2_k: return body(Q2_K{});
    case DType::q3_k: return body(Q3_K{});
    case DType::q4_k: return body(Q4_K{});
    case DType::q5_k: return body(Q5_K{});
    case DType::q6_k: return body(Q6_K{});
    default: throw std::logic_error("this kernel takes a quantized type");
  }
}

// ---- Where a column lies ----

template <class Format>
inline constexpr int kChunkColumns = Format::kPieces* Format::kPieceColumns;

struct Place {
  unsigned chunk, piece, column;  // The column counts within the piece.
};

template <class Format>
__device__ Place place_of(unsigned column) {
  const unsigned piece = column / Format::kPieceColumns;
  return {piece / (Format::kPieces * Format::kGap) * Format::kGap + piece % Format::kGap,
          piece / Format::kGap % Format::kPieces, column % Format::kPieceColumns};
}

// Its inverse: which 16 columns of the row a piece is.
template <class Format>
__device__ unsigned piece_index(unsigned chunk, unsigned piece) {
  return (chunk / Format::kGap * Format::kPieces + piece) * Format::kGap + chunk % Format::kGap;
}

}  // namespace gpubench::kernels
