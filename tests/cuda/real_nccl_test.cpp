// The real NCCL: what it tells with no GPU, and a team of one where there is a card.
#include <gtest/gtest.h>

#include <array>

#include "backend/cuda/collectives.hpp"
#include "backend/cuda/survey.hpp"
#include "backend/nvidia/libraries.hpp"
#include "system/native_platform.hpp"
#include "tests/support/process.hpp"

namespace gpubench::cuda {
namespace {

class RealNccl : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!nvidia::open_library(system::native_platform(), "libnccl.so.2")) GTEST_SKIP() << "NCCL is not installed";
  }
};

class TeamOfOne final : public Team {
 public:
  int rank() const override { return 0; }
  const std::vector<int>& global_ranks() const override { return global_ranks_; }
  std::string name_of(int /*rank*/) const override { return "cuda:0"; }
  std::vector<std::string> gather(const std::string& mine) override { return {mine}; }
  HostLink* host_link() override { return nullptr; }

 private:
  std::vector<int> global_ranks_{0};
};

TEST_F(RealNccl, HasEverySymbolAndTellsItsVersions) {
  const NcclApi api(system::native_platform());
  EXPECT_TRUE(api.version_name().starts_with("2.")) << api.version_name();
  EXPECT_GE(api.cuda_major().value_or(0), 11);
  EXPECT_LE(api.cuda_major().value_or(0), 20);
  EXPECT_CONTAINS(api.ncclGetErrorString(NcclApi::Status::cuda_error), "cuda error");
  EXPECT_CONTAINS(api.ncclGetErrorString(NcclApi::Status::remote_error), "remote");
  EXPECT_NE(api.ncclGetLastError(nullptr), nullptr);
}

TEST_F(RealNccl, OneRankAveragesPlainAndReplayed) {
  const Survey found = survey_cards();
  if (found.devices.empty() || !found.devices[0].problem.empty()) GTEST_SKIP() << "it needs a GPU";
  TeamOfOne team;
  Streams streams;
  Nccl nccl(system::native_platform(), found.devices[0].info);
  Collectives collectives(nccl, team, streams);
  std::array<float, 3> values = {2.5, 0, 0};
  const DeviceMemory memory = allocate_on_device(sizeof values);
  const auto queue_mean = [&](std::size_t from) {
    auto* const data = reinterpret_cast<float*>(memory.get());
    const Collectives::Part part{data + from, data + from + 1, 1, NcclApi::Type::f32};
    collectives.all_reduce({&part, 1}, true, streams.fork());
  };
  check(cudaMemcpyAsync(memory.get(), values.data(), sizeof values, cudaMemcpyHostToDevice, streams.main()), "upload");
  collectives.connect();
  queue_mean(0);
  const GraphExec graph = streams.capture([&] { queue_mean(1); });
  check(cudaGraphLaunch(graph.get(), streams.main()), "cudaGraphLaunch");
  streams.settle();
  check(cudaMemcpyAsync(values.data(), memory.get(), sizeof values, cudaMemcpyDeviceToHost, streams.main()),
        "download");
  streams.synchronize();
  EXPECT_EQ(values, (std::array<float, 3>{2.5, 2.5, 2.5}));
}

TEST(NcclProblems, ABuildForCuda13NeedsTuringAndItsDriver) {
  EXPECT_CONTAINS(nccl_problem(13, 70, 13000), "does not run on compute capability 7.0");
  EXPECT_CONTAINS(nccl_problem(13, 90, 12080), "install NCCL for CUDA 12");
  EXPECT_EQ(nccl_problem(12, 61, 13000), "");
  EXPECT_EQ(nccl_problem(13, 75, 13000), "");
}

}  // namespace
}  // namespace gpubench::cuda
