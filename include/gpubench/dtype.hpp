// How values are stored, and the arithmetic that users ask for by name. Kernels include this: C++17.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#ifdef __CUDACC__
#define GPUBENCH_HOST_DEVICE __host__ __device__
#else
#define GPUBENCH_HOST_DEVICE
#endif

namespace gpubench {

// f8 is E4M3. From q8_0 on they are GGUF's block formats, stored as quantized.hpp describes.
// clang-format off
enum class DType : std::uint8_t {
  f64, f32, f16, bf16, f8, i8, i32, i64,
  q8_0, q4_0, q4_1, q5_0, q5_1, q2_k, q3_k, q4_k, q5_k, q6_k, iq4_nl, iq4_xs, mxfp4
};
// clang-format on

// The `dtype` parameter: a storage type together with the arithmetic done on it.
enum class Precision : std::uint8_t { fp64, fp32, tf32, fp16, bf16, fp8, int8 };

// The arithmetic of a product. `full` sums f64 in fp64, i8 in int32 and all else in true fp32.
enum class Math : std::uint8_t { full, tf32, fp16_sum };

GPUBENCH_HOST_DEVICE constexpr bool is_quantized(DType type) { return type >= DType::q8_0; }
GPUBENCH_HOST_DEVICE constexpr bool is_integer(DType type) { return type >= DType::i8 && type <= DType::i64; }
GPUBENCH_HOST_DEVICE constexpr bool is_16_bit(DType type) { return type == DType::f16 || type == DType::bf16; }

// Bytes per element of a type that is not quantized.
GPUBENCH_HOST_DEVICE constexpr int size_of(DType type) {
  if (type == DType::f64 || type == DType::i64) return 8;
  if (type == DType::f32 || type == DType::i32) return 4;
  return is_16_bit(type) ? 2 : 1;
}

constexpr Math math_of(Precision precision) { return precision == Precision::tf32 ? Math::tf32 : Math::full; }
DType storage_of(Precision precision);

// Names as users write them: "fp16", "int8", "q4_0".
std::string_view name_of(DType type);
std::string_view name_of(Precision precision);
std::optional<DType> dtype_named(std::string_view name);
std::optional<Precision> precision_named(std::string_view name);

}  // namespace gpubench
