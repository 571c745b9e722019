#include "kernels/instructions.cuh"
#include "kernels/launch.cuh"
#include "kernels/product_loop.hpp"
#include "kernels/reduce.cuh"

namespace gpubench::kernels {
namespace {

// One block on each SM, for an even load. Two warps to a scheduler, with 8 chains or more each, hide every latency.
constexpr int kThreads = 256, kWarps = kThreads / kWarpSize, kTile = LoopUnit::kTile;

// mma.sync for fp8 came with CUDA 12.4.
#if defined(__CUDACC__) && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4
constexpr int kNewestInstructions = 87;
#else
constexpr int kNewestInstructions = 1000;
#endif

// Volta's instruction has no hardware on later cards, and compiles to a long emulation there.
template <class Instruction>
__device__ constexpr bool is_compiled() {
#ifdef __CUDA_ARCH__
  constexpr int kFirst = Instruction::kFirst;
  return kFirst * 10 <= __CUDA_ARCH__ && kFirst <= kNewestInstructions && (kFirst != 70 || __CUDA_ARCH__ < 750);
#else
  return true;
#endif
}

template <class Instruction, int kCount, class ElementAt>
__device__ void load_registers(typename Instruction::Register (&registers)[kCount], const std::int8_t* corner,
                               int depth, const ElementAt& element_at) {
  using Input = typename Instruction::Input;
  constexpr int kValues = kCount * sizeof(typename Instruction::Register) / sizeof(Input);
  Input values[kValues];
#pragma unroll
  for (int i = 0; i < kValues; ++i) {
    const Element at = element_at(static_cast<int>(threadIdx.x) % kWarpSize, i);
    values[i] = input_of<Input>(corner[at.row * depth + at.column]);
  }
  memcpy(static_cast<void*>(registers), values, sizeof registers);
}

template <class Sum>
__device__ Sum sum_of(int value) {
  if constexpr (std::is_same_v<Sum, __half2>) {
    return __float2half2_rn(static_cast<float>(value));
  } else {
    return static_cast<Sum>(value);
  }
}

template <class Instruction>
__device__ void store_sums(std::int32_t* corner, const typename Instruction::Sum (&sums)[Instruction::kSums]) {
  const auto store = [&](int i, auto value) {
    const Element at = Instruction::sum_at(static_cast<int>(threadIdx.x) % kWarpSize, i);
    corner[at.row * kTile + at.column] = static_cast<std::int32_t>(value);
  };
#pragma unroll
  for (int i = 0; i < Instruction::kSums; ++i) {
    if constexpr (std::is_same_v<typename Instruction::Sum, __half2>) {
      store(2 * i, __low2float(sums[i]));
      store(2 * i + 1, __high2float(sums[i]));
    } else {
      store(i, sums[i]);
    }
  }
}

// Computes: every tile of `out`, each as a grid of independent chains of the instruction.
// Bytes:    next to none: the inputs once for each warp, and `out`.
// Threads:  a warp takes a tile at a time.
template <class Instruction, int kDepth>
__global__ void __launch_bounds__(kThreads, 1) product_loop([[maybe_unused]] ProductLoopArgs args) {
  using I = Instruction;
  if constexpr (is_compiled<I>()) {
    constexpr int kDown = kTile / I::kM, kAcross = kTile / I::kN, kSlices = kDepth / I::kK;
    typename I::Register a[kSlices * kDown][I::kA], b[kSlices * kAcross][I::kB];
#pragma unroll
    for (int i = 0; i < kSlices * kDown; ++i) {
      load_registers<I>(a[i], args.a + i % kDown * I::kM * kDepth + i / kDown * I::kK, kDepth, I::a_at);
    }
#pragma unroll
    for (int i = 0; i < kSlices * kAcross; ++i) {
      load_registers<I>(b[i], args.b + i % kAcross * I::kN * kDepth + i / kAcross * I::kK, kDepth, I::b_at);
    }
    for (std::int64_t tile = grid_thread() / kWarpSize; tile < args.tiles; tile += grid_threads() / kWarpSize) {
      typename I::Sum sums[kDown * kAcross][I::kSums];
#pragma unroll
      for (int i = 0; i < kDown * kAcross * I::kSums; ++i) {
        sums[i / I::kSums][i % I::kSums] = sum_of<typename I::Sum>(static_cast<int>(tile) % LoopUnit::kStarts);
      }
#pragma unroll 4
      for (int repeat = 0; repeat < args.repeats; ++repeat) {
#pragma unroll
        for (int i = 0; i < kSlices * kDown * kAcross; ++i) {
          const int slice = i / (kDown * kAcross), chain = i % (kDown * kAcross);
          I::apply(a[slice * kDown + chain / kAcross], b[slice * kAcross + chain % kAcross], sums[chain]);
        }
      }
#pragma unroll
      for (int chain = 0; chain < kDown * kAcross; ++chain) {
        store_sums<I>(args.out + (tile * kTile + chain / kAcross * I::kM) * kTile + chain % kAcross * I::kN,
                      sums[chain]);
      }
    }
  }
}

template <class Instruction, Precision kPrecision, bool kTensorCores>
LoopInstruction described() {
  return {Instruction::kName, Instruction::kFirst, [](const Queue& queue, const ProductLoopArgs& args) {
            launch(product_loop<Instruction, LoopUnit{kPrecision, kTensorCores}.depth()>,
                   queue.blocks_for(args.tiles, kWarps, 1), kThreads, 0, queue, args);
          }};
}

template <class Instruction, Precision kPrecision>
LoopInstruction on_tensor_cores() {
  return described<Instruction, kPrecision, true>();
}

template <class Ampere, class Turing, class Volta>
LoopInstruction for_fp16(int capability) {
  if (capability >= Ampere::kFirst) return on_tensor_cores<Ampere, Precision::fp16>();
  if (capability >= Turing::kFirst) return on_tensor_cores<Turing, Precision::fp16>();
  return on_tensor_cores<Volta, Precision::fp16>();
}

LoopInstruction tensor_instruction(const LoopUnit& unit, int capability) {
  switch (unit.precision) {
    case Precision::fp64: return on_tensor_cores<MmaFp64, Precision::fp64>();
    case Precision::fp32: break;
    case Precision::tf32: return on_tensor_cores<MmaTf32, Precision::tf32>();
    case Precision::fp16:
      return unit.fp16_sum ? for_fp16<MmaFp16Sum, TuringFp16Sum, VoltaFp16Sum>(capability)
                           : for_fp16<MmaFp16, TuringFp16, VoltaFp16>(capability);
    case Precision::bf16: return on_tensor_cores<MmaBf16, Precision::bf16>();
    case Precision::fp8: return on_tensor_cores<MmaFp8, Precision::fp8>();
    case Precision::int8:
      return capability >= MmaInt8::kFirst ? on_tensor_cores<MmaInt8, Precision::int8>()
                                           : on_tensor_cores<TuringInt8, Precision::int8>();
  }
  return {};
}

}  // namespace

LoopInstruction loop_instruction(const LoopUnit& unit, int compute_capability) {
  if (unit.tensor_cores) return tensor_instruction(unit, compute_capability);
  if (unit.precision == Precision::fp64) return described<Fma<double>, Precision::fp64, false>();
  if (unit.precision == Precision::fp32) return described<Fma<float>, Precision::fp32, false>();
  if (unit.precision == Precision::fp16 && unit.fp16_sum) return described<FmaHalf2, Precision::fp16, false>();
  if (unit.precision == Precision::int8) return described<Dp4a, Precision::int8, false>();
  return {};
}

int compiled_capability(int compute_capability) {
#ifdef __CUDA_ARCH_LIST__
  int newest = 0;
  for (const int built : {__CUDA_ARCH_LIST__}) {
    if (built / 10 <= compute_capability) newest = std::max(newest, built / 10);
  }
  compute_capability = newest;
#endif
  return std::min(compute_capability, kNewestInstructions);
}

}  // namespace gpubench::kernels
