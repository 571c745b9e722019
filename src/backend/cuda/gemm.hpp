// Matrix products through cuBLASLt, in the graph's row-major terms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "backend/cuda/lowering.hpp"

namespace gpubench::cuda {

// What the library does to a sum before it stores it. The bias is [n], in the result's type.
enum class Epilogue : std::uint8_t { none, bias, bias_relu };

// For each of `batch` problems: out[m, n] = alpha * sum over k of a[m, k] * b[n, k] + add[m, n].
struct GemmProblem {
  struct Matrix {
    std::int64_t row_stride = 0;    // In elements, between the rows as they are stored.
    std::int64_t batch_stride = 0;  // In elements.
    bool transposed = false;        // Stored as [k, m] or [k, n]. Never for `out`.
    std::uint32_t alignment = 256;  // In bytes: what the pointer, for every problem, is known to divide by.
  };
  std::int64_t m = 0, n = 0, k = 0, batch = 1;
  Matrix a, b, out;
  DType in_type = DType::f32, out_type = DType::f32;
  Math math = Math::full;
  float alpha = 1;
  bool has_add = false;  // Laid out like `out`.
  Epilogue epilogue = Epilogue::none;
};

struct GemmPointers {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* add = nullptr;
  void* out = nullptr;
  std::byte* workspace = nullptr;  // 256-byte aligned.
  const void* bias = nullptr;      // Likewise.
};

struct GemmAlgorithm {
  std::string name;
  std::int64_t workspace_bytes = 0;
  std::function<void(const kernels::Queue&, const GemmPointers&)> launch;
};

// At least one and at most `most`, the heuristic's favourite first. Throws Unsupported for a type the card lacks.
std::vector<GemmAlgorithm> gemm_algorithms(Lowering& context, const GemmProblem& problem, int most);

}  // namespace gpubench::cuda
