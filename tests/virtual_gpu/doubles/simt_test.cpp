// Kernels with planted faults, built as the product's are for test_device_sanitized.
#include "kernels/reduce.cuh"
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
  EXPECT_EQ(status(1, 32, (48 << 10) + 1), cudaErrorInvalidConfiguration);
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
