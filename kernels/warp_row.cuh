// A row that one warp goes over several times, N neighbours to a lane. Each lane's first kHeld packs are loaded once,
// all in flight together, and stay in registers. What a longer row has beyond them comes from the cache each time.
#pragma once

#include "kernels/reduce.cuh"

namespace gpubench::kernels {

template <int N, int kHeld, class Load>
class WarpRow {
 public:
  __device__ WarpRow(int columns, const Load& load) : columns_(columns), load_(load) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (column(i) < columns_) held_[i] = load_(column(i));
    }
  }

  // Calls use(column, load(column)) with the first column of each of this lane's packs.
  template <class Use>
  __device__ void visit(const Use& use) const {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (column(i) < columns_) use(column(i), held_[i]);
    }
#pragma unroll 1
    for (int i = kHeld; column(i) < columns_; ++i) use(column(i), load_(column(i)));
  }

 private:
  __device__ static int column(int i) { return (i * kWarpSize + static_cast<int>(threadIdx.x % kWarpSize)) * N; }

  int columns_;
  Load load_;
  decltype(load_(0)) held_[kHeld] = {};
};

template <int N, int kHeld, class Load>
__device__ WarpRow<N, kHeld, Load> warp_row(int columns, const Load& load) {
  return {columns, load};
}

}  // namespace gpubench::kernels
