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
};

// The second piece of a chunk lies `Gap` pieces after the first.
template <int Pieces, int Gap, Offset Kind>
struct QuantizedFormat {
  static constexpr int kPieces = Pieces, kPieceColumns = 16, kGap = Gap;
  static constexpr bool kAligned = true, kHasOffset = Kind != Offset::none, kHasMinimum = Kind == Offset::any;
  static constexpr int kZero = 0;                // The offset, where it is whole steps.
  static constexpr bool kScalePerPiece = false;  // Else 32 columns share their scale and offset.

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
    // The product moves bit i of four to the bottom of byte i.
    const auto spread = [&](int word) { return (raw.high >> (16 * which + 4 * word) & 0xFU) * 0x00204081U; };
    return with_high_bits(nibbles(raw.q, which, half_at(raw.d), kZero * half_at(raw.d)),
                          {spread(0), spread(1), spread(2), spread(3)}, 0, 1);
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

// Calls `body` with the format of a quantized type.
template <class Body>
void with_quantized_format(DType type, const Body& body) {
  switch (type) {
    case DType::q8_0: return body(Q8_0{});
    case DType::q4_0: return body(Q4_0{});
    case DType::q5_0: return body(Q5_0{});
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
