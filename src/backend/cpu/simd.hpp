// The few vector operations that differ between instruction sets. Products are written once, over these.
// Vectors cross function boundaries by reference, since how they are passed depends on the instruction set.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backend/cpu/reals.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gpubench::cpu::simd {

template <class T>
T load_unaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

using FourFloats [[gnu::vector_size(16)]] = float;
using Table = std::array<std::uint8_t, 16>;

struct Portable {
  using Base = Portable;  // Whose decoders it uses.
  static constexpr int kLanes = 4;
  using Floats = FourFloats;
  using Words [[gnu::vector_size(16)]] = std::uint32_t;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  using Shorts [[gnu::vector_size(16)]] = std::int16_t;

  // Calls `body`, compiled with all that it calls for this instruction set.
  template <class Body>
  [[gnu::flatten]] static void run(const Body& body) {
    body();
  }

  // Four bytes to every lane.
  template <class Vector>
  static void broadcast(const void* from, Vector& to) {
    to = reinterpret_cast<Vector>(Words{} + load_unaligned<std::uint32_t>(from));
  }

  template <DType kType>
  static void load_reals(const std::byte* from, Floats& to) {
    using FourShorts [[gnu::vector_size(8)]] = std::uint16_t;
    if constexpr (kType == DType::f32) {
      std::memcpy(&to, from, sizeof to);
    } else if constexpr (kType == DType::bf16) {
      to = reinterpret_cast<Floats>(__builtin_convertvector(load_unaligned<FourShorts>(from), Words) << 16);
    } else {
      for (int lane = 0; lane < kLanes; ++lane) to[lane] = load_unaligned<Half>(from + 2 * lane);
    }
  }

  // Four lanes with the same total.
  static FourFloats fold(const Floats& lanes) { return lanes; }

  // Lane r of words[i] = word i of the 16 bytes at from + r * stride.
  static void load_transposed(const std::byte* from, std::int64_t stride, std::array<Words, 4>& words) {
    for (int i = 0; i < 4; ++i) {
      const auto word = [&](int lane) { return load_unaligned<std::uint32_t>(from + lane * stride + 4 * i); };
      words[i] = Words{word(0), word(1), word(2), word(3)};
    }
  }

  // Each lane holds two f16.
  static void widen_halves(const Words& pairs, Floats& low, Floats& high) {
    for (int lane = 0; lane < kLanes; ++lane) {
      low[lane] = std::bit_cast<Half>(static_cast<std::uint16_t>(pairs[lane]));
      high[lane] = std::bit_cast<Half>(static_cast<std::uint16_t>(pairs[lane] >> 16));
    }
  }

  // From a lane's four int8 to two int16 each: the first and third, and the second and fourth.
  static void widen_bytes(const Words& bytes, Words& even, Words& odd) {
    even = reinterpret_cast<Words>(reinterpret_cast<Shorts>(bytes << 8) >> 8);
    odd = reinterpret_cast<Words>(reinterpret_cast<Shorts>(bytes) >> 8);
  }

  // Each of a lane's two int16, twice.
  static void repeat_pairs(const Words& pairs, Words& low, Words& high) {
    low = (pairs & 0xFFFF) | pairs << 16;
    high = (pairs & 0xFFFF0000) | pairs >> 16;
  }

  // Each byte, which is below 16, becomes that byte of `table`.
  static void look_up(const Table& table, Words& bytes) {
    auto codes = std::bit_cast<std::array<std::uint8_t, 16>>(bytes);
    for (std::uint8_t& code : codes) code = table[code];
    bytes = std::bit_cast<Words>(codes);
  }

  // To each lane of `total`, adds the dot product of its two int16 in `a` and in `b`.
  static void add_pair_products(const Words& a, const Words& b, Ints& total) {
    const auto low = [](Words pairs) { return reinterpret_cast<Ints>(pairs << 16) >> 16; };
    const auto high = [](Words pairs) { return reinterpret_cast<Ints>(pairs) >> 16; };
    total += low(a) * low(b) + high(a) * high(b);
  }

  // To each lane of `partial`, adds the dot product of its four bytes in `codes` and its four int8 in `x`, which are
  // never -128. Unless kWidePartials, a lane is two int16, and each gets two of the products.
  static constexpr bool kWidePartials = false;
  template <bool kSignedCodes>
  static void add_byte_products(const Words& codes, const Words& x, Words& partial) {
    const auto even = [](Words bytes) { return reinterpret_cast<Shorts>(bytes << 8) >> 8; };
    const auto odd = [](Words bytes) { return reinterpret_cast<Shorts>(bytes) >> 8; };
    // Unsigned codes have at most seven bits, so they read the same as signed ones.
    partial = reinterpret_cast<Words>(reinterpret_cast<Shorts>(partial) + even(codes) * even(x) + odd(codes) * odd(x));
  }

  // total += partial * scale, which is an int16 that each lane holds twice.
  static void add_scaled(const Words& partial, const Words& scale, Ints& total) {
    add_pair_products(partial, scale, total);
  }
};

#ifdef __x86_64__
struct Avx2 {
  using Base = Avx2;
  static constexpr int kLanes = 8;
  using Floats [[gnu::vector_size(32)]] = float;
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  using Ints [[gnu::vector_size(32)]] = std::int32_t;

  template <class Body>
  GPUBENCH_AVX2 [[gnu::flatten]] static void run(const Body& body) {
    body();
  }

  template <class Vector>
  GPUBENCH_AVX2 static void broadcast(const void* from, Vector& to) {
    to = reinterpret_cast<Vector>(_mm256_broadcast_ss(static_cast<const float*>(from)));
  }

  template <DType kType>
  GPUBENCH_AVX2 static void load_reals(const std::byte* from, Floats& to) {
    const auto* shorts = reinterpret_cast<const __m128i*>(from);
    if constexpr (kType == DType::f32) {
      to = _mm256_loadu_ps(reinterpret_cast<const float*>(from));
    } else if constexpr (kType == DType::bf16) {
      to = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(shorts)), 16));
    } else {
      to = _mm256_cvtph_ps(_mm_loadu_si128(shorts));
    }
  }

  GPUBENCH_AVX2 static FourFloats fold(const Floats& lanes) {
    return _mm256_castps256_ps128(lanes) + _mm256_extractf128_ps(lanes, 1);
  }

  GPUBENCH_AVX2 static void load_transposed(const std::byte* from, std::int64_t stride, std::array<Words, 4>& words) {
    const auto row = [=](int r) { return reinterpret_cast<const __m128i*>(from + r * stride); };
    const __m256i a = _mm256_loadu2_m128i(row(4), row(0)), b = _mm256_loadu2_m128i(row(5), row(1));
    const __m256i c = _mm256_loadu2_m128i(row(6), row(2)), d = _mm256_loadu2_m128i(row(7), row(3));
    const __m256i low_ab = _mm256_unpacklo_epi32(a, b), high_ab = _mm256_unpackhi_epi32(a, b);
    const __m256i low_cd = _mm256_unpacklo_epi32(c, d), high_cd = _mm256_unpackhi_epi32(c, d);
    words[0] = reinterpret_cast<Words>(_mm256_unpacklo_epi64(low_ab, low_cd));
    words[1] = reinterpret_cast<Words>(_mm256_unpackhi_epi64(low_ab, low_cd));
    words[2] = reinterpret_cast<Words>(_mm256_unpacklo_epi64(high_ab, high_cd));
    words[3] = reinterpret_cast<Words>(_mm256_unpackhi_epi64(high_ab, high_cd));
  }

  GPUBENCH_AVX2 static void widen_halves(const Words& pairs, Floats& low, Floats& high) {
    const __m256i sorted = _mm256_permute4x64_epi64(_mm256_packus_epi32(raw(pairs & 0xFFFF), raw(pairs >> 16)), 0xD8);
    low = _mm256_cvtph_ps(_mm256_castsi256_si128(sorted));
    high = _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1));
  }

  GPUBENCH_AVX2 static void widen_bytes(const Words& bytes, Words& even, Words& odd) {
    even = reinterpret_cast<Words>(_mm256_srai_epi16(raw(bytes << 8), 8));
    odd = reinterpret_cast<Words>(_mm256_srai_epi16(raw(bytes), 8));
  }

  GPUBENCH_AVX2 static void repeat_pairs(const Words& pairs, Words& low, Words& high) {
    constexpr Words kLowTwice = {0x01000100, 0x05040504, 0x09080908, 0x0D0C0D0C,
                                 0x01000100, 0x05040504, 0x09080908, 0x0D0C0D0C};
    low = reinterpret_cast<Words>(_mm256_shuffle_epi8(raw(pairs), raw(kLowTwice)));
    high = reinterpret_cast<Words>(_mm256_shuffle_epi8(raw(pairs), raw(kLowTwice + 0x02020202)));
  }

  GPUBENCH_AVX2 static void look_up(const Table& table, Words& bytes) {
    const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table.data())));
    bytes = reinterpret_cast<Words>(_mm256_shuffle_epi8(twice, raw(bytes)));
  }

  GPUBENCH_AVX2 static void add_pair_products(const Words& a, const Words& b, Ints& total) {
    total += reinterpret_cast<Ints>(_mm256_madd_epi16(raw(a), raw(b)));
    keep(total);
  }

  static constexpr bool kWidePartials = false;
  template <bool kSignedCodes>
  GPUBENCH_AVX2 static void add_byte_products(const Words& codes, const Words& x, Words& partial) {
    const __m256i products = _mm256_maddubs_epi16(magnitudes<kSignedCodes>(codes), with_signs<kSignedCodes>(x, codes));
    partial = reinterpret_cast<Words>(_mm256_add_epi16(raw(partial), products));
    keep(partial);
  }

  GPUBENCH_AVX2 static void add_scaled(const Words& partial, const Words& scale, Ints& total) {
    add_pair_products(partial, scale, total);
  }

 protected:
  GPUBENCH_AVX2 static __m256i raw(Words words) { return reinterpret_cast<__m256i>(words); }

  // Or GCC regroups a chain of integer sums, until its terms overflow the registers.
  template <class Vector>
  GPUBENCH_AVX2 static void keep(Vector& sum) {
    asm volatile("" : "+x"(sum));
  }

  // The instructions want one side unsigned, so the signs of codes move to x.
  template <bool kSignedCodes>
  GPUBENCH_AVX2 static __m256i magnitudes(Words codes) {
    return kSignedCodes ? _mm256_abs_epi8(raw(codes)) : raw(codes);
  }
  template <bool kSignedCodes>
  GPUBENCH_AVX2 static __m256i with_signs(Words x, Words codes) {
    return kSignedCodes ? _mm256_sign_epi8(raw(x), raw(codes)) : raw(x);
  }
};

// VPDPBUSD adds a lane's four products to an int32. AVX-VNNI and AVX512-VNNI encode it differently.
template <bool kEvex>
struct Vnni : Avx2 {
  static constexpr bool kWidePartials = true;
  template <bool kSignedCodes>
  GPUBENCH_AVX2 static void add_byte_products(const Words& codes, const Words& x, Words& partial) {
    const __m256i unsigned_bytes = magnitudes<kSignedCodes>(codes), signed_bytes = with_signs<kSignedCodes>(x, codes);
    if constexpr (kEvex) {  // NOLINT(bugprone-branch-clone): it does not compare the instructions.
      asm("%{evex%} vpdpbusd %2, %1, %0" : "+x"(partial) : "x"(unsigned_bytes), "x"(signed_bytes));
    } else {
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(partial) : "x"(unsigned_bytes), "x"(signed_bytes));
    }
  }

  GPUBENCH_AVX2 static void add_scaled(const Words& partial, const Words& scale, Ints& total) {
    total += reinterpret_cast<Ints>(partial) * (reinterpret_cast<Ints>(scale) >> 16);
  }
};

// For real weights only.
struct Avx512 {
  static constexpr int kLanes = 16;
  using Floats [[gnu::vector_size(64)]] = float;

  template <class Body>
  GPUBENCH_AVX512 [[gnu::flatten]] static void run(const Body& body) {
    body();
  }

  GPUBENCH_AVX512 static void broadcast(const float* from, Floats& to) { to = _mm512_set1_ps(*from); }

  // Masked, because GCC 12 warns of the undefined lanes that the plain intrinsics start from.
  template <DType kType>
  GPUBENCH_AVX512 static void load_reals(const std::byte* from, Floats& to) {
    using Words [[gnu::vector_size(64)]] = std::uint32_t;
    constexpr __mmask16 kAll = 0xFFFF;
    const auto* shorts = reinterpret_cast<const __m256i*>(from);
    if constexpr (kType == DType::f32) {
      to = _mm512_loadu_ps(from);
    } else if constexpr (kType == DType::bf16) {
      to = reinterpret_cast<Floats>(
          reinterpret_cast<Words>(_mm512_maskz_cvtepu16_epi32(kAll, _mm256_loadu_si256(shorts))) << 16);
    } else {
      to = _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_si256(shorts));
    }
  }

  GPUBENCH_AVX512 static FourFloats fold(const Floats& lanes) {
    return Avx2::fold(__builtin_shufflevector(lanes, lanes, 0, 1, 2, 3, 4, 5, 6, 7) +
                      __builtin_shufflevector(lanes, lanes, 8, 9, 10, 11, 12, 13, 14, 15));
  }
};
#endif

// Lane i is the total of vector i.
template <class Isa>
FourFloats totals(const typename Isa::Floats (&sums)[4]) {
  const auto halve = [](FourFloats a, FourFloats b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return halve(halve(Isa::fold(sums[0]), Isa::fold(sums[1])), halve(Isa::fold(sums[2]), Isa::fold(sums[3])));
}

}  // namespace gpubench::cpu::simd
