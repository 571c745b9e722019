// The double of NCCL refuses what its user guide forbids, and computes what that promises.
#include <gtest/gtest.h>
#include <nccl.h>

#include <array>
#include <type_traits>

#include "backend/cuda/nccl_api.hpp"
#include "tests/support/process.hpp"
#include "tests/virtual_gpu/machine.hpp"
#include "tests/virtual_gpu/teams/forked_team.hpp"

namespace gpubench::virtual_gpu {
namespace {

using Ours = cuda::NcclApi;

template <class Our, class Their>
constexpr bool same(Our ours, Their theirs) {
  return sizeof(Our) == sizeof(Their) && static_cast<int>(ours) == static_cast<int>(theirs);
}
static_assert(same(Ours::Status::success, ncclSuccess) && same(Ours::Status::cuda_error, ncclUnhandledCudaError) &&
              same(Ours::Status::system_error, ncclSystemError) && same(Ours::Status::remote_error, ncclRemoteError));
static_assert(same(Ours::Type::bytes, ncclUint8) && same(Ours::Type::f16, ncclFloat16) &&
              same(Ours::Type::bf16, ncclBfloat16) && same(Ours::Type::f32, ncclFloat32) &&
              same(Ours::Type::f64, ncclFloat64));
static_assert(same(Ours::Reduction::sum, ncclSum) && same(Ours::Reduction::mean, ncclAvg));
static_assert(sizeof(Ours::UniqueId) == sizeof(ncclUniqueId) && std::is_trivially_copyable_v<Ours::UniqueId>);

ncclUniqueId shared_id(Team& team) {
  ncclUniqueId id{};
  if (team.rank() == 0) ncclGetUniqueId(&id);
  team.gather({id.internal, sizeof id}).front().copy(id.internal, sizeof id);
  return id;
}

// A communicator, a stream and four floats on the card, which start as the rank plus one.
struct Rank {
  static constexpr std::size_t kCount = 4;

  explicit Rank(Team& team) : rank(team.rank()) {
    EXPECT_EQ(ncclCommInitRank(&comm, team.size(), shared_id(team), rank), ncclSuccess);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMalloc(reinterpret_cast<void**>(&data), kCount * sizeof(float));
    const std::vector<float> values(kCount, static_cast<float>(rank + 1));
    cudaMemcpyAsync(data, values.data(), kCount * sizeof(float), cudaMemcpyHostToDevice, stream);
  }

  ncclResult_t sum(std::size_t count = kCount, ncclDataType_t type = ncclFloat32, ncclRedOp_t op = ncclSum) const {
    return ncclAllReduce(data, data, count, type, op, comm, stream);
  }

  template <class T = float>
  std::vector<T> values() const {
    std::vector<T> all(kCount);
    cudaMemcpyAsync(all.data(), data, kCount * sizeof(T), cudaMemcpyDeviceToHost, stream);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    return all;
  }

  // Polls as the user guide does.
  ncclResult_t outcome() const {
    ncclResult_t error = ncclSuccess;
    while (error == ncclSuccess && cudaStreamQuery(stream) == cudaErrorNotReady) ncclCommGetAsyncError(comm, &error);
    return error;
  }

  cudaGraphExec_t captured_sum() const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    sum();
    if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) return nullptr;
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphDestroy(graph);
    return executable;
  }

  int rank;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  float* data = nullptr;
};

void on_ranks(const std::string& profile_text, const std::function<void(Rank&)>& body) {
  on_each_card(profile_text, [&](Team& team) {
    Rank rank(team);
    body(rank);
  });
}

TEST(NcclDouble, SumsAveragesBroadcastsAndSends) {
  on_ranks("pascal,volta,ada,hopper", [](Rank& me) {
    me.sum(1);
    ncclAllReduce(me.data + 1, me.data + 1, 1, ncclFloat32, ncclAvg, me.comm, me.stream);
    ncclBroadcast(me.data + 2, me.data + 2, 1, ncclFloat32, 2, me.comm, me.stream);
    if (me.rank == 3) ncclSend(me.data + 3, 1, ncclFloat32, 0, me.comm, me.stream);
    if (me.rank == 0) ncclRecv(me.data + 3, 1, ncclFloat32, 3, me.comm, me.stream);
    EXPECT_EQ(me.values(), (std::vector<float>{10, 2.5, 3, me.rank == 0 ? 4.0F : me.rank + 1.0F}));
  });
}

TEST(NcclDouble, RoundsEachPartialSumInTheOrderOfARing) {
  on_ranks("volta,volta,volta", [](Rank& me) {
    constexpr std::uint16_t kOne = 0x3C00, k2048 = 0x6800, k2050 = 0x6801;  // In fp16, where 2048 + 1 is 2048.
    const std::vector<std::uint16_t> terms(3, me.rank == 0 ? k2048 : kOne);
    cudaMemcpyAsync(me.data, terms.data(), 6, cudaMemcpyHostToDevice, me.stream);
    me.sum(3, ncclFloat16);
    const std::vector<std::uint16_t> sums = me.values<std::uint16_t>();
    EXPECT_EQ((std::array{sums[0], sums[1], sums[2]}), (std::array{k2048, k2050, k2048}));
  });
}

TEST(NcclDouble, RanksThatIssueDifferentThingsGetAnError) {
  const auto expect_mismatch = [](const std::function<void(Rank&)>& issue) {
    on_ranks("volta,volta", [&](Rank& me) {
      issue(me);
      EXPECT_EQ(me.outcome(), ncclInvalidUsage);
      EXPECT_CONTAINS(ncclGetLastError(me.comm), "issued");
    });
  };
  expect_mismatch([](Rank& me) { me.sum(1 + me.rank); });
  expect_mismatch([](Rank& me) { me.sum(2, me.rank == 0 ? ncclFloat16 : ncclBfloat16); });
  expect_mismatch([](Rank& me) { me.sum(2, ncclFloat32, me.rank == 0 ? ncclSum : ncclAvg); });
  expect_mismatch([](Rank& me) {
    if (me.rank == 0) ncclGroupStart();
    for (const std::size_t count : {1, 2}) me.sum(count);
    if (me.rank == 0) ncclGroupEnd();
  });
  expect_mismatch([](Rank& me) {
    me.sum();
    me.rank == 0 ? void(cudaGraphLaunch(me.captured_sum(), me.stream)) : void(me.sum());
  });
  expect_mismatch([](Rank& me) {
    me.sum();
    if (me.rank == 0) me.captured_sum();
    cudaGraphLaunch(me.captured_sum(), me.stream);
  });
}

TEST(NcclDouble, TwoRanksCannotShareACard) {
  on_each_card("volta,volta", [](Team& team) {
    cudaSetDevice(0);
    ncclComm_t comm = nullptr;
    EXPECT_EQ(ncclCommInitRank(&comm, 2, shared_id(team), team.rank()), ncclInvalidUsage);
  });
}

TEST(NcclDouble, ChecksItsArguments) {
  on_ranks("volta,volta", [](Rank& me) {
    std::array<float, 4> on_host{};
    EXPECT_EQ(ncclAllReduce(on_host.data(), me.data, 4, ncclFloat32, ncclSum, me.comm, me.stream), ncclInvalidArgument);
    EXPECT_EQ(ncclAllReduce(me.data, me.data + 1, 2, ncclFloat32, ncclSum, me.comm, me.stream), ncclInvalidArgument);
    EXPECT_EQ(me.sum(5), ncclInvalidArgument);
    EXPECT_EQ(ncclSend(me.data, 1, ncclFloat32, 2, me.comm, me.stream), ncclInvalidArgument);
    EXPECT_EQ(ncclGroupEnd(), ncclInvalidUsage);
    cudaSetDevice(1 - me.rank);
    EXPECT_EQ(me.sum(), ncclInvalidUsage);
    cudaSetDevice(me.rank);
    EXPECT_EQ(ncclCommAbort(me.comm), ncclSuccess);
    EXPECT_EQ(me.sum(), ncclInvalidArgument);
    EXPECT_EQ(ncclCommInitRank(&me.comm, 1, ncclUniqueId{}, 0), ncclSystemError);
  });
}

TEST(NcclDouble, NothingIsQueuedUntilTheGroupEnds) {
  on_ranks("volta,volta", [](Rank& me) {
    ncclGroupStart();
    me.sum();
    EXPECT_EQ(me.values()[0], me.rank + 1);
    ncclGroupEnd();
    EXPECT_EQ(cudaStreamQuery(me.stream), cudaErrorNotReady);
    EXPECT_EQ(me.values()[0], 3);
  });
}

TEST(NcclDouble, AGraphNeedsAUsedRouteAndMustGoBeforeItsCommunicator) {
  on_ranks("volta,volta", [](Rank& me) {
    EXPECT_EQ(me.captured_sum(), nullptr);
    me.sum();
    cudaGraphExec_t graph = me.captured_sum();
    for (int replay = 0; replay < 2; ++replay) cudaGraphLaunch(graph, me.stream);
    EXPECT_EQ(me.values()[0], 12);
    EXPECT_EQ(ncclCommAbort(me.comm), ncclInvalidUsage);
    cudaGraphExecDestroy(graph);
    EXPECT_EQ(ncclCommAbort(me.comm), ncclSuccess);
  });
}

TEST(NcclDouble, AHungLinkGivesNoErrorAndEndsOnlyByAnAbort) {
  on_ranks("volta+hung-link=1+good-transfers=1,volta", [](Rank& me) {
    me.sum();
    EXPECT_EQ(me.outcome(), ncclSuccess);
    me.sum();
    for (int poll = 0; poll < 5; ++poll) EXPECT_EQ(cudaStreamQuery(me.stream), cudaErrorNotReady);
    ncclResult_t error = ncclInternalError;
    ncclCommGetAsyncError(me.comm, &error);
    EXPECT_EQ(error, ncclSuccess);
    ncclCommAbort(me.comm);
    EXPECT_EQ(cudaStreamSynchronize(me.stream), cudaSuccess);
  });
}

TEST(NcclDouble, ACorruptLinkSpoilsOnlyWhatItCarries) {
  on_ranks("volta,volta,volta+corrupt-link=0", [](Rank& me) {
    me.sum();
    EXPECT_EQ(me.values() == std::vector<float>(Rank::kCount, 6), me.rank != 0);
  });
}

}  // namespace
}  // namespace gpubench::virtual_gpu
