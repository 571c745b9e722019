// Moving tiles through shared memory: cp.async on the way in, and ldmatrix on the way to the tensor cores.
// On the host, tests/virtual_gpu/host_mma.hpp and simt.hpp stand in for the instructions.
#pragma once

#include "kernels/raw_pack.cuh"

namespace gpubench::kernels {

// Starts to copy 4, 8 or 16 bytes, aligned to their size, from global memory that the kernel does not write. Unless
// `valid`, nothing is read and zeros arrive. Before sm_80 it is a plain copy.
template <int kBytes = 16>
__device__ void cp_async(void* shared, const void* global, bool valid = true) {
  static_assert(kBytes == 4 || kBytes == 8 || kBytes == 16);
#ifndef __CUDACC__
  simt::copy_async(shared, valid ? global : nullptr, kBytes);
#elif __CUDA_ARCH__ >= 800
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  const int read = valid ? kBytes : 0;
  if constexpr (kBytes == 16) {  // Only this size may bypass L1.
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(global), "r"(read) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(global), "n"(kBytes), "r"(read)
                 : "memory");
  }
#else
  using Bits = Words<kBytes>;
  *static_cast<Bits*>(shared) = valid ? __ldg(static_cast<const Bits*>(global)) : Bits{};
#endif
}

// The copies that this thread has started since its last commit become a group, which may be empty.
__device__ inline void cp_async_commit() {
#ifndef __CUDACC__
  simt::commit_copies();
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of this thread's groups but the newest kPending. Other threads see them after a barrier.
template <int kPending = 0>
__device__ void cp_async_wait() {
#ifndef __CUDACC__
  simt::wait_for_copies(kPending);
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// A warp loads four 8x8 matrices of 16-bit values. Lane 8 * i + r points at the 16 bytes of row r of matrix i. Register
// i of a lane gets two values of matrix i: row lane / 4, from column lane % 4 * 2. It needs sm_75.
__device__ inline void ldmatrix(unsigned (&to)[4], const void* row) {
#ifndef __CUDACC__
  simt::load_matrices(to, row, false);
#else
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
#endif
}

// The same with each matrix transposed: column lane / 4, from row lane % 4 * 2.
__device__ inline void ldmatrix_trans(unsigned (&to)[4], const void* row) {
#ifndef __CUDACC__
  simt::load_matrices(to, row, true);
#else
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
#endif
}

}  // namespace gpubench::kernels
