// Several unlike virtual cards: as a team, all at once, and as MPI ranks.
#include <gtest/gtest.h>

#include "tests/support/mpirun.hpp"
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

constexpr const char* kMixed = "pascal,pascal60,volta";

Reported ranks_on(const std::string& profile, int ranks, const std::string& line) {
  Reported reported{run_program(under_mpirun(ranks, io::split("gpubench-virtual run " + line + " --format json", ' ')),
                                {{"GPUBENCH_VIRTUAL=" + profile}})};
  if (!reported.out.empty()) reported.file = results::parse_result_file(reported.out, "the output");
  return reported;
}

TEST(Teams, GpusSweepsTheNumberOfCards) {
  const Reported run = report_on(kMixed, "run allreduce size=1KiB gpus=1,2,3,4");
  EXPECT_EQ(run.status, 0) << run.err;
  const std::vector<Result>& results = run.file.results;
  ASSERT_EQ(results.size(), 4U);
  EXPECT_EQ(results[0].status, Status::ok);
  EXPECT_EQ(results[1].ranks.size(), 2U);
  EXPECT_EQ(results[2].ranks.at(2).device, "cuda:2");
  EXPECT_EQ(results[3].reason, "needs 4 cards and has 3");
}

TEST(Teams, ARankThatCrashesFaultsOrHangsIsNamedAndCostsOneCase) {
  const TemporaryFolder folder;
  const std::string command =
      "run llm split=layer phase=prefill prompt=19,18 dtype=fp32 timeout=3 model=" +
      folder.write("config.json", R"({"model_type": "llama", "hidden_size": 32, "intermediate_size": 64,
          "num_hidden_layers": 3, "num_attention_heads": 2, "vocab_size": 64})");
  for (const auto& [fault, cause] :
       {std::pair{"crash", "crashed"}, {"sticky-error", "cudaError"}, {"hang", "timeout"}}) {
    const Reported run = report_on(std::string("pascal,pascal60+") + fault + "=19,volta", command);
    EXPECT_EQ(run.status, 1);
    ASSERT_EQ(run.file.results.size(), 2U) << run.err;
    EXPECT_TRUE(run.file.results[0].reason.starts_with("cuda:1, while verifying: ")) << run.err;
    EXPECT_CONTAINS(run.file.results[0].reason, cause);
    EXPECT_EQ(run.file.results[1].status, Status::ok) << run.err;
  }
}

TEST(Teams, AnOverheatedRankIsNamedAndLoadedNoMore) {
  const Reported run = report_on("pascal,volta+overheat=1", "run allreduce size=1KiB,2KiB gpus=2,1");
  ASSERT_EQ(run.file.results.size(), 4U) << run.err;
  EXPECT_TRUE(run.file.results[0].reason.starts_with("cuda:1, while ")) << run.err;
  EXPECT_CONTAINS(run.file.results[0].reason, "poor cooling");
  EXPECT_EQ(run.file.results[1].status, Status::ok);
  EXPECT_CONTAINS(run.file.results[2].reason, "cuda:1: not run, as the card had overheated");
}

TEST(Teams, SkipATypeThatOneRankLacks) {
  const Reported run = report_on("ada,pascal", "run train model=vae parallel=data batch=2 dtype=bf16");
  EXPECT_EQ(run.only().status, Status::skipped);
  EXPECT_CONTAINS(run.only().reason, "cuda:1");
  EXPECT_CONTAINS(run.only().reason, "bf16");
}

TEST(Concurrent, EachCardIsComparedWithItselfAlone) {
  const Reported run = report_on(kMixed, "run gemm size=32 dtype=fp16 -d all --concurrent");
  EXPECT_EQ(run.status, 0) << run.err;
  const std::vector<Result>& results = run.file.results;
  ASSERT_EQ(results.size(), 6U);
  double total = 0;
  for (std::size_t card = 0; card < 3; ++card) {
    const Result& together = results[3 + card];
    EXPECT_EQ(together.id, results[card].id + ",concurrent=true");
    EXPECT_EQ(together.metrics.at("alone_tflops"), results[card].metrics.at("tflops"));
    total += together.metrics.at("tflops");
  }
  EXPECT_DOUBLE_EQ(results[3].metrics.at("total_tflops"), total);
}

TEST(Concurrent, ACardThatSkipsCrashesOrHangsHoldsNoOtherUp) {
  const Reported run = report_on("pascal,ada+crash,ada+hang,ada", "run gemm size=32 dtype=bf16 timeout=3 --concurrent");
  EXPECT_EQ(run.status, 1);
  const std::vector<Result>& results = run.file.results;
  ASSERT_EQ(results.size(), 8U) << run.err;
  EXPECT_EQ(results[4].status, Status::skipped);
  EXPECT_CONTAINS(results[5].reason, "crashed");
  EXPECT_CONTAINS(results[6].reason, "timeout");
  EXPECT_EQ(results[7].metrics.at("total_tflops"), results[7].metrics.at("tflops"));
  EXPECT_CONTAINS(io::joined(texts_of(results[7].warnings)), "only 1 of the 4 devices");
}

class Ranks : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_mpirun()) GTEST_SKIP() << "Open MPI's mpirun is not installed";
  }
};

TEST_F(Ranks, TakeACardEachAndSkipWhatOneOfThemLacks) {
  const Reported run = ranks_on("ada,pascal", 2, "gemm,allreduce size=32 dtype=fp32,bf16 --filter gemm|fp32");
  EXPECT_EQ(run.status, 0) << run.err;
  ASSERT_EQ(run.file.results.size(), 3U) << run.err;
  EXPECT_EQ(run.file.devices.at(1).id, "cuda:1");
  EXPECT_EQ(run.file.results[0].ranks.size(), 2U);
  EXPECT_EQ(run.file.results[1].status, Status::skipped);
  EXPECT_CONTAINS(run.file.results[1].reason, "rank 1 (cuda:1 on host 0)");
  EXPECT_EQ(run.file.results[2].status, Status::ok);
}

TEST_F(Ranks, NeedACardEach) {
  const Reported run = ranks_on("pascal", 2, "gemm size=32");
  EXPECT_EQ(run.status, 3);
  EXPECT_CONTAINS(run.err, "no card is left for rank 1");
}

TEST_F(Ranks, ANamedCardThatIsAbsentIsStatus3AfterTheOthersHaveRun) {
  const Reported run = ranks_on("pascal", 1, "gemm size=32 dtype=fp32 -d cuda:1,cuda:0");
  EXPECT_EQ(run.status, 3) << run.err;
  EXPECT_CONTAINS(run.err, "--device asked for cuda:1");
  EXPECT_EQ(statuses(run), "ok");
  EXPECT_EQ(ranks_on("pascal,pascal", 1, "gemm size=32 dtype=fp32 -d cuda:1,cuda:0").status, 0);
}

TEST_F(Ranks, OneThatHangsOrFaultsEndsTheJob) {
  for (const std::string fault : {"hang", "sticky-error", "crash"}) {
    const Reported run = ranks_on("pascal,volta+" + fault + "=48", 2, "gemm size=32,48,64 dtype=fp32 timeout=3");
    EXPECT_NE(run.status, 0);
    ASSERT_EQ(run.file.results.size(), 2U) << run.err;
    EXPECT_EQ(run.file.results[0].status, Status::ok);
    // A rank that dies may take the report of its last stage with it.
    const std::string stage = fault == "crash" ? "" : "verifying";
    EXPECT_TRUE(run.file.results[1].reason.starts_with("rank 1 (cuda:1 on host 0), while " + stage)) << run.err;
  }
}

TEST_F(Ranks, GatherDoctorsFindingsIntoOneFile) {
  const TemporaryFolder folder;
  for (const auto& [profile, faulty] : {std::pair{"hopper,pascal+xid=48", "rank 1 (cuda:1 on host 0)"},
                                        {"hopper+xid=48,pascal", "rank 0 (cuda:0 on host 0)"}}) {
    const Outcome job = run_program(
        under_mpirun(2,
                     io::split("gpubench-virtual doctor --probes none --format json -o " + folder.path("d.json"), ' ')),
        {{std::string("GPUBENCH_VIRTUAL=") + profile}});
    EXPECT_EQ(job.status, 1) << job.err;
    EXPECT_EQ(job.out, folder.read("d.json"));
    const results::ResultFile file = results::load_result_file(folder.path("d.json"));
    EXPECT_TRUE(file.complete);
    ASSERT_EQ(file.diagnosis.findings.size(), 1U);
    EXPECT_EQ(file.diagnosis.findings[0].device, faulty);
  }
}

}  // namespace
}  // namespace gpubench::testing
