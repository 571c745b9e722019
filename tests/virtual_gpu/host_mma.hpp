// The tensor cores' mma.sync and ldmatrix on the host. The whole warp must call, with pointers to each lane's own
// registers. They stop a kernel on a card that lacks the instruction.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpubench::simt {

using Mma = void (*)(const void* a, const void* b, void* sums);
// `name` is PTX's, after "mma.sync.aligned.": "m16n8k16.row.col.f32.f16.f16.f32".
Mma mma_named(std::string_view name);

// ldmatrix.m8n8.x4.b16
void load_matrices(unsigned* registers, const void* row, bool transposed);

// What warps have done so far in this process, for tests that budget a kernel.
struct TensorCoreCounts {
  std::int64_t multiply_adds = 0;
  std::int64_t matrices_loaded = 0;
  std::int64_t bank_conflicts = 0;  // Matrices of which two rows lie in the same banks.
};
TensorCoreCounts& tensor_core_counts();

}  // namespace gpubench::simt
