// Arithmetic instructions, each seen as a warp's product of a [kM, kK] and a [kN, kK] matrix. A description says
// which elements each lane holds, and `apply` adds the product to the lane's sums.
#pragma once

#include <cuda_fp8.h>

#include <cstring>
#include <type_traits>

#include "gpubench/stress.hpp"
#include "kernels/values.cuh"

// On the host, tests/virtual_gpu/host_mma.hpp stands in for the instruction of that name.
#ifdef __CUDACC__
#define GPUBENCH_MMA(name, a, b, sums, operands, ...) \
  asm volatile("mma.sync.aligned." name " " operands ";" : __VA_ARGS__)
#else
#define GPUBENCH_MMA(name, a, b, sums, operands, ...)         \
  static const simt::Mma instruction = simt::mma_named(name); \
  instruction(a, b, sums)
#endif

namespace gpubench::kernels {

struct Element {
  int row, column;  // The column of an input is its k.
};

template <class Input>
__device__ Input input_of(int value) {
  return from_float<Input>(static_cast<float>(value));
}
template <>
__device__ inline __nv_fp8_e4m3 input_of(int value) {
  return __nv_fp8_e4m3(static_cast<float>(value));
}

// ---- The ordinary cores: lanes stand in 8 rows of 4 ----

template <class In, class Word, class Total, int kDepth, int kSumsPerLane = 1>
struct Lanewise {
  using Input = In;
  using Register = Word;
  using Sum = Total;
  static constexpr int kM = 8, kN = 4 * kSumsPerLane, kK = kDepth;
  static constexpr int kA = 1, kB = 1, kSums = 1;  // Registers.
  __device__ static Element a_at(int lane, int i) { return {lane / 4, i % kK}; }
  __device__ static Element b_at(int lane, int i) { return {lane % 4 * kSumsPerLane + i / kK, i % kK}; }
  __device__ static Element sum_at(int lane, int i) { return {lane / 4, lane % 4 * kSumsPerLane + i}; }
};

template <class T>
struct Fma : Lanewise<T, T, T, 1> {
  static constexpr const char* kName = sizeof(T) == 8 ? "fma.f64" : "fma.f32";
  static constexpr int kFirst = 50;
  // Written as a * b + c, the product would be moved out of the loop, and only additions be timed.
  __device__ static void apply(const T* a, const T* b, T* sums) { sums[0] = fma(a[0], b[0], sums[0]); }
};

struct FmaHalf2 : Lanewise<__half, __half2, __half2, 1, 2> {
  static constexpr const char* kName = "fma.f16x2";
  static constexpr int kFirst = 53;
  __device__ static void apply([[maybe_unused]] const __half2* a, [[maybe_unused]] const __half2* b,
                               [[maybe_unused]] __half2* sums) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 530
    sums[0] = __hfma2(a[0], b[0], sums[0]);
#endif
  }
};

struct Dp4a : Lanewise<std::int8_t, int, int, 4> {
  static constexpr const char* kName = "dp4a.s32";
  static constexpr int kFirst = 61;
  __device__ static void apply([[maybe_unused]] const int* a, [[maybe_unused]] const int* b,
                               [[maybe_unused]] int* sums) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 610
    sums[0] = __dp4a(a[0], b[0], sums[0]);
#endif
  }
};

// ---- Tensor cores since Turing: each 4 lanes share a row, and a register holds neighbours along k ----

template <class In, class Total, int kRows, int kDepth>
struct Mma {
  using Input = In;
  using Register = std::conditional_t<sizeof(In) == 8, double, unsigned>;
  using Sum = Total;
  static constexpr int kM = kRows, kN = 8, kK = kDepth, kPerRegister = sizeof(In) == 8 ? 1 : 4 / sizeof(In);
  static constexpr int kA = kM * kK / 32 / kPerRegister, kB = kN * kK / 32 / kPerRegister;
  static constexpr int kSums = kM * kN / 32 / (std::is_same_v<Total, __half2> ? 2 : 1);

  __device__ static Element input_at(int lane, int i, int halves) {
    const int number = i / kPerRegister;
    return {lane / 4 + number % halves * 8, (number / halves * 4 + lane % 4) * kPerRegister + i % kPerRegister};
  }
  __device__ static Element a_at(int lane, int i) { return input_at(lane, i, kM / 8); }
  __device__ static Element b_at(int lane, int i) { return input_at(lane, i, 1); }
  __device__ static Element sum_at(int lane, int i) { return {lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}; }
};

__device__ inline unsigned& bits_of(__half2& pair) { return reinterpret_cast<unsigned&>(pair); }

// `outputs` and `inputs` are the lists of an asm statement, in parentheses.
#define GPUBENCH_LIST(...) __VA_ARGS__
#define GPUBENCH_MMA_INSTRUCTION(Name, Shape, first, name, operands, outputs, inputs)      \
  struct Name : GPUBENCH_LIST Shape {                                                      \
    static constexpr const char* kName = "mma.sync." name;                                 \
    static constexpr int kFirst = first;                                                   \
    __device__ static void apply(const Register* a, const Register* b, Sum* c) {           \
      GPUBENCH_MMA(name, a, b, c, operands, GPUBENCH_LIST outputs : GPUBENCH_LIST inputs); \
    }                                                                                      \
  }

#define GPUBENCH_4_FLOATS ("+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]))
#define GPUBENCH_4_INTS ("+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3]))
#define GPUBENCH_4_HALVES ("+r"(bits_of(c[0])), "+r"(bits_of(c[1])))
#define GPUBENCH_4_AND_2 ("r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#define GPUBENCH_2_AND_1 ("r"(a[0]), "r"(a[1]), "r"(b[0]))
#define GPUBENCH_WIDE "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3}"
#define GPUBENCH_NARROW "{%0,%1}, {%2}, {%3}, {%0,%1}"

GPUBENCH_MMA_INSTRUCTION(MmaFp16, (Mma<__half, float, 16, 16>), 80, "m16n8k16.row.col.f32.f16.f16.f32", GPUBENCH_WIDE,
                         GPUBENCH_4_FLOATS, GPUBENCH_4_AND_2);
GPUBENCH_MMA_INSTRUCTION(MmaBf16, (Mma<__nv_bfloat16, float, 16, 16>), 80, "m16n8k16.row.col.f32.bf16.bf16.f32",
                         GPUBENCH_WIDE, GPUBENCH_4_FLOATS, GPUBENCH_4_AND_2);
GPUBENCH_MMA_INSTRUCTION(MmaTf32, (Mma<float, float, 16, 8>), 80, "m16n8k8.row.col.f32.tf32.tf32.f32", GPUBENCH_WIDE,
                         GPUBENCH_4_FLOATS, GPUBENCH_4_AND_2);
GPUBENCH_MMA_INSTRUCTION(MmaFp8, (Mma<__nv_fp8_e4m3, float, 16, 32>), 89, "m16n8k32.row.col.f32.e4m3.e4m3.f32",
                         GPUBENCH_WIDE, GPUBENCH_4_FLOATS, GPUBENCH_4_AND_2);
GPUBENCH_MMA_INSTRUCTION(MmaInt8, (Mma<std::int8_t, int, 16, 32>), 80, "m16n8k32.row.col.s32.s8.s8.s32", GPUBENCH_WIDE,
                         GPUBENCH_4_INTS, GPUBENCH_4_AND_2);
GPUBENCH_MMA_INSTRUCTION(MmaInt8K16, (Mma<std::int8_t, int, 16, 16>), 80, "m16n8k16.row.col.s32.s8.s8.s32",
                         "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3}", GPUBENCH_4_INTS, GPUBENCH_2_AND_1);
GPUBENCH_MMA_INSTRUCTION(MmaFp16Sum, (Mma<__half, __half2, 16, 16>), 80, "m16n8k16.row.col.f16.f16.f16.f16",
                         "{%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1}", GPUBENCH_4_HALVES, GPUBENCH_4_AND_2);
GPUBENCH_MMA_INSTRUCTION(MmaFp64, (Mma<double, double, 8, 4>), 80, "m8n8k4.row.col.f64.f64.f64.f64", GPUBENCH_NARROW,
                         ("+d"(c[0]), "+d"(c[1])), ("d"(a[0]), "d"(b[0])));

GPUBENCH_MMA_INSTRUCTION(TuringFp16, (Mma<__half, float, 16, 8>), 75, "m16n8k8.row.col.f32.f16.f16.f32",
                         "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3}", GPUBENCH_4_FLOATS, GPUBENCH_2_AND_1);
GPUBENCH_MMA_INSTRUCTION(TuringFp16Sum, (Mma<__half, __half2, 16, 8>), 75, "m16n8k8.row.col.f16.f16.f16.f16",
                         "{%0,%1}, {%2,%3}, {%4}, {%0,%1}", GPUBENCH_4_HALVES, GPUBENCH_2_AND_1);
GPUBENCH_MMA_INSTRUCTION(TuringInt8, (Mma<std::int8_t, int, 8, 16>), 75, "m8n8k16.row.col.s32.s8.s8.s32",
                         GPUBENCH_NARROW, ("+r"(c[0]), "+r"(c[1])), ("r"(a[0]), "r"(b[0])));

// ---- Volta: lanes 4q to 4q + 3 and the four 16 above make an 8x8 product of their own, here quarter q of 16x16 ----

template <class Total>
struct VoltaMma {
  using Input = __half;
  using Register = unsigned;
  using Sum = Total;
  static constexpr bool kHalfSums = std::is_same_v<Total, __half2>;
  static constexpr int kM = 16, kN = 16, kK = 4, kA = 2, kB = 2, kSums = kHalfSums ? 4 : 8;

  __device__ static int top(int lane) { return lane / 4 % 2 * 8; }
  __device__ static int left(int lane) { return lane / 8 % 2 * 8; }
  __device__ static Element a_at(int lane, int i) { return {top(lane) + lane / 16 * 4 + lane % 4, i}; }
  __device__ static Element b_at(int lane, int i) { return {left(lane) + lane / 16 * 4 + lane % 4, i}; }
  __device__ static Element sum_at(int lane, int i) {
    if (kHalfSums) return {a_at(lane, 0).row, left(lane) + i};
    return {top(lane) + lane / 16 * 4 + (lane & 1) + (i & 2), left(lane) + (i & 4) + (lane & 2) + (i & 1)};
  }
};

#define GPUBENCH_2_AND_2 ("r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]))
GPUBENCH_MMA_INSTRUCTION(VoltaFp16, (VoltaMma<float>), 70, "m8n8k4.row.col.f32.f16.f16.f32",
                         "{%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%0,%1,%2,%3,%4,%5,%6,%7}",
                         ("+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]),
                          "+f"(c[7])),
                         GPUBENCH_2_AND_2);
GPUBENCH_MMA_INSTRUCTION(VoltaFp16Sum, (VoltaMma<__half2>), 70, "m8n8k4.row.col.f16.f16.f16.f16",
                         "{%0,%1,%2,%3}, {%4,%5}, {%6,%7}, {%0,%1,%2,%3}",
                         ("+r"(bits_of(c[0])), "+r"(bits_of(c[1])), "+r"(bits_of(c[2])), "+r"(bits_of(c[3]))),
                         GPUBENCH_2_AND_2);

}  // namespace gpubench::kernels
