// Kernels with planted faults, built as the product's are for test_device_sanitized.
#include "kernels/reduce.cuh"
#include "kernels/shared_memory.cuh"
#include "tests/virtual_gpu/doubles/fixture.hpp"

namespace gpubench::virtual_gpu {
namespace {

using kernels::kWholeWarp;
using kernels::launch;

enum class Flaw : std::uint8_t { none, no_barrier, early_return, two_barriers, past_the_end, misaligned, past_shared };

constexpr int kThreads = 128;

// sums[0] is the sum of 4 * kThreads values.
__global__ void sum_kernel(const float* values, float* sums, Flaw flaw) {
  float* per_warp = kernels::dynamic_shared<float>() + (flaw == Flaw::past_shared ? 1 : 0);
  const float* first = values + (flaw == Flaw::misaligned ? 1 : flaw == Flaw::past_the_end ? 4 : 0);
  const float4 four = reinterpret_cast<const float4*>(first)[threadIdx.x];
  if (flaw == Flaw::early_return && threadIdx.x == 5) return;
  const float sum = kernels::warp_reduce(four.x + four.y + four.z + four.w);
  if (threadIdx.x % 32 == 0) per_warp[threadIdx.x / 32] = sum;
  const bool apart = flaw == Flaw::two_barriers && threadIdx.x >= 64;
  if (apart) __syncthreads();
  if (!apart && flaw != Flaw::no_barrier) __syncthreads();
  if (threadIdx.x == 0) sums[0] = per_warp[0] + per_warp[1] + per_warp[2] + per_warp[3];
}

class Simt : public OnVirtualGpu {
 protected:
  float* start_sum(Flaw flaw) {
    float* sums = upload<float>({0});
    launch(sum_kernel, 3, kThreads, 4 * sizeof(float), {stream}, upload(std::vector<float>(4 * kThreads, 1)), sums,
           flaw);
    return sums;
  }
  float sum(Flaw flaw) { return download(start_sum(flaw), 1)[0]; }
};

TEST_F(Simt, ASoundKernelIsRightInBothOrders) {
  for (const char* profile_text : {"hopper", "hopper+reverse"}) {
    use(profile_text);
    EXPECT_EQ(sum(Flaw::none), 4 * kThreads);
  }
}

TEST_F(Simt, AMissingBarrierReadsPoisonInOneOrder) {
  EXPECT_TRUE(std::isnan(sum(Flaw::no_barrier)));
  use("hopper+reverse");
  EXPECT_EQ(sum(Flaw::no_barrier), 4 * kThreads);
}

TEST_F(Simt, DivergenceAtAShuffleOrBarrierIsAStickyError) {
  for (const Flaw flaw : {Flaw::early_return, Flaw::two_barriers}) {
    start_sum(flaw);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorLaunchFailure);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
    use("hopper");
    EXPECT_EQ(sum(Flaw::none), 4 * kThreads);
  }
}

TEST_F(Simt, SanitizersSeeStrayAndMisalignedAccesses) {
  EXPECT_DEATH(sum(Flaw::past_the_end), "AddressSanitizer");
  EXPECT_DEATH(sum(Flaw::past_shared), "AddressSanitizer");
  EXPECT_DEATH(sum(Flaw::misaligned), "misaligned address");
}

__global__ void idle_kernel() {}

TEST_F(Simt, LaunchLimitsAreThoseOfACard) {
  const auto status = [&](dim3 grid, dim3 block, std::size_t shared_bytes) {
    launch(idle_kernel, grid, block, shared_bytes, {stream});
    return cudaGetLastError();
  };
  EXPECT_EQ(status({1, 65535}, 1024, 48 << 10), cudaSuccess);
  EXPECT_EQ(status(0, 32, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status(1, {33, 32}, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status({1, 65536}, 32, 0), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status(1, 32, (227 << 10) + 1), cudaErrorInvalidConfiguration);
}

TEST_F(Simt, SharedMemoryOver48KiBNeedsOptingInAndACardThatHasIt) {
  simt::enqueue({1, 32, (48 << 10) + 1, idle_kernel}, stream);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  for (const auto& [card, kib] :
       {std::pair{"pascal", 48}, {"volta", 96}, {"turing", 64}, {"ada", 99}, {"hopper", 227}}) {
    use(card);
    launch(idle_kernel, 1, 32, kib << 10, {stream});
    EXPECT_EQ(cudaGetLastError(), cudaSuccess) << card;
    launch(idle_kernel, 1, 32, (kib << 10) + 1, {stream});
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration) << card;
  }
}

// Three groups of one copy each, of which the second is of zeros. It reads all three before and after a wait.
__global__ void copies_kernel(const int* from, int* seen, bool waits_for_all) {
  int* shared = kernels::dynamic_shared<int>();
  for (int i = 0; i < 3; ++i) {
    shared[i] = 9;
    kernels::cp_async<4>(shared + i, from + i, i != 1);
    kernels::cp_async_commit();
  }
  std::copy_n(shared, 3, seen);
  kernels::cp_async_wait<1>();
  std::copy_n(shared, 3, seen + 3);
  if (waits_for_all) kernels::cp_async_wait();
}

TEST_F(Simt, AnAsynchronousCopyArrivesOnlyAtItsWait) {
  const auto start = [&](bool waits_for_all) {
    int* seen = upload(std::vector<int>(6));
    launch(copies_kernel, 1, 1, 3 * sizeof(int), {stream}, upload<int>({5, 6, 7}), seen, waits_for_all);
    return seen;
  };
  EXPECT_EQ(download(start(true), 6), (std::vector{-1, -1, -1, 5, 0, -1}));
  start(false);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorLaunchFailure);
  use("turing");
  EXPECT_EQ(download(start(true), 6), (std::vector{5, 0, 7, 5, 0, 7}));
}

__global__ void matrices_kernel(int row_bytes) {
  unsigned registers[4];
  kernels::ldmatrix(registers, kernels::dynamic_shared<char>() + threadIdx.x * row_bytes);
}

TEST_F(Simt, LdmatrixNeedsAlignedRowsAndCountsBankConflicts) {
  const auto conflicts = [&](const char* card, int row_bytes) -> std::int64_t {
    use(card);
    simt::tensor_core_counts() = {};
    launch(matrices_kernel, 1, 32, 32 * 144, {stream}, row_bytes);
    return cudaStreamSynchronize(stream) == cudaSuccess ? simt::tensor_core_counts().bank_conflicts : -1;
  };
  EXPECT_EQ(conflicts("turing", 144), 0);
  EXPECT_EQ(conflicts("turing", 128), 4);
  EXPECT_EQ(conflicts("turing", 136), -1);
  EXPECT_EQ(conflicts("turing", 160), -1);  // Past the end.
  EXPECT_EQ(conflicts("volta", 144), -1);
}

__global__ void lanes_kernel(int4* out) {
  const int lane = static_cast<int>(threadIdx.x);
  const unsigned half = lane < 16 ? 0xFFFFU : 0xFFFF0000U;
  out[lane] = {__shfl_sync(kWholeWarp, lane, 3, 8), __shfl_down_sync(kWholeWarp, lane, 2, 8),
               __shfl_up_sync(half, lane, 1, 16), static_cast<int>(__ballot_sync(half, lane % 16 == 1))};
}

TEST_F(Simt, ShufflesKeepToTheirWidthAndMask) {
  int4* out = upload(std::vector<int4>(32));
  launch(lanes_kernel, 1, 32, 0, {stream}, out);
  const std::vector<int4> lanes = download(out, 32);
  const auto of = [&](int lane) { return std::vector{lanes[lane].x, lanes[lane].y, lanes[lane].z, lanes[lane].w}; };
  EXPECT_EQ(of(5), (std::vector{3, 7, 4, 0x2}));
  EXPECT_EQ(of(14), (std::vector{11, 14, 13, 0x2}));
  EXPECT_EQ(of(16), (std::vector{19, 18, 16, 0x20000}));
}

__global__ void bytes_kernel(int* out) {
  out[0] = static_cast<int>(__byte_perm(0x33221100, 0x77665544, 0x1705));
  out[1] = __dp4a(0x01FF0203, 0x0504FE01, 100);
}

TEST_F(Simt, Dp4aNeedsACardThatHasIt) {
  use("pascal");
  int* out = upload<int>({0, 0});
  launch(bytes_kernel, 1, 1, 0, {stream}, out);
  EXPECT_EQ(download(out, 2), (std::vector{0x11770055, 100 + 3 - 4 - 4 + 5}));
  use("pascal60");
  launch(bytes_kernel, 1, 1, 0, {stream}, upload<int>({0, 0}));
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorLaunchFailure);
}

__global__ void functions_kernel(float* values) {
  values[0] = exp2f(values[0]);
  values[1] = rsqrtf(values[1]);
  values[2] = expf(values[2]);
  values[3] = __fdividef(values[3], values[3]);
}

TEST_F(Simt, FunctionsAreNoMoreExactThanOnACard) {
  float* values = upload<float>({0.5F, 0.5F, 0, 0x1p127F});
  launch(functions_kernel, 1, 1, 0, {stream}, values);
  constexpr float kRootOfTwo = 0x1.6A09E6p0F - 0x1p-22F;  // Two units below the nearest float.
  EXPECT_EQ(download(values, 4), (std::vector<float>{kRootOfTwo, kRootOfTwo, 1, 0}));
}

__global__ void add_kernel(int* total, int amount) { atomicAdd(total, amount); }

TEST_F(Simt, AGraphFreezesItsArgumentsAndRunsOnlyWhenLaunched) {
  int* total = upload<int>({0});
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
  for (int amount = 1; amount <= 2; ++amount) launch(add_kernel, 2, 5, 0, {stream}, total, amount);
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiateWithFlags(&executable, graph, 0), cudaSuccess);
  cudaGraphDestroy(graph);
  EXPECT_EQ(download(total, 1)[0], 0);
  for (int replay = 0; replay < 2; ++replay) cudaGraphLaunch(executable, stream);
  EXPECT_EQ(download(total, 1)[0], 60);
  cudaGraphExecDestroy(executable);
}

}  // namespace
}  // namespace gpubench::virtual_gpu
