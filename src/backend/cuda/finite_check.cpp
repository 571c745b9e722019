#include "backend/cuda/finite_check.hpp"

#include "kernels/bit_checks.hpp"

namespace gpubench::cuda {

// It counts the good elements and not the bad, so a kernel that does not run, or misses some, cannot pass.
bool FiniteCheck::all_finite(kernels::Array x, std::int64_t elements) {
  streams_.settle();  // A copy to pageable memory waits for the work before it.
  streams_.join();
  check(cudaMemsetAsync(count_.get(), 0, sizeof(Count), streams_.main()), "cudaMemsetAsync");
  kernels::count_finite({streams_.main(), card_.sm_count, card_.compute_capability}, x, elements,
                        reinterpret_cast<Count*>(count_.get()));
  check(cudaGetLastError(), "count_finite");
  Count finite = 0;
  check(cudaMemcpyAsync(&finite, count_.get(), sizeof finite, cudaMemcpyDeviceToHost, streams_.main()),
        "cudaMemcpyAsync");
  streams_.synchronize();
  return finite == static_cast<Count>(elements);
}

}  // namespace gpubench::cuda
