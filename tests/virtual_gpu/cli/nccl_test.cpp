// Cases that several unlike cards share, from the command line through NCCL, on sound links and on faulty ones.
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

constexpr const char* kMixedCards = "pascal,pascal60,volta";
constexpr const char* kSum = "run allreduce size=4KiB";
constexpr const char* kLink = "the link from cuda:1 to cuda:2";

std::string with_fault(const std::string& fault) { return "pascal,pascal60+" + fault + ",volta"; }

void expect_sound(const Reported& run) {
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_FALSE(contains(run.err, "virtual GPU:")) << run.err;
  EXPECT_FALSE(run.file.results.empty());
  for (const Result& result : run.file.results) {
    EXPECT_EQ(result.status, Status::ok) << result.id << ": " << result.reason;
    EXPECT_FALSE(contains(io::joined(texts_of(result.warnings)), "wrong answer")) << result.id;
  }
}

TEST(Nccl, SumsInEveryTypeAndKeepsItsLogOffTheResults) {
  const Reported run =
      report_on(kMixedCards, "run allreduce size=4100 dtype=fp32,fp16,bf16 gpus=3", {"NCCL_DEBUG=INFO"});
  expect_sound(run);
  EXPECT_EQ(run.file.results.size(), 3U);
  EXPECT_CONTAINS(run.err, "NCCL version");
  EXPECT_TRUE(run.file.build.libraries.contains("nccl"));
}

TEST(Nccl, WithoutItOnlyTheCasesThatNeedItAreSkipped) {
  const Reported run = report_on(with_fault("no-nccl"), std::string(kSum) + " gpus=1,2");
  EXPECT_EQ(run.status, 0) << run.err;
  ASSERT_EQ(run.file.results.size(), 2U);
  EXPECT_EQ(run.file.results[0].status, Status::ok);
  EXPECT_EQ(run.file.results[1].status, Status::skipped);
  EXPECT_CONTAINS(run.file.results[1].reason, "libnccl.so.2 was not found");
}

TEST(Nccl, ACardWithoutMemoryPoolsIsSkippedWithTheReleaseThatRunsOnIt) {
  const Reported run = report_on("pascal,maxwell", kSum);
  EXPECT_EQ(run.only().status, Status::skipped);
  for (const char* part : {"cuda:1", "NCCL 2.28.9 needs CUDA's memory pools", "install NCCL 2.32"}) {
    EXPECT_CONTAINS(run.only().reason, part);
  }
}

TEST(Nccl, SettingsThatChangeItsRulesAreOverriddenWhereverTheyAreMade) {
  const TemporaryFolder folder;
  const std::string file = folder.write("nccl.conf", "NCCL_COMM_BLOCKING=0\nNCCL_GRAPH_MIXING_SUPPORT=0\n");
  expect_sound(report_on(kMixedCards, kSum, {"NCCL_CONF_FILE=" + file}));
  expect_sound(report_on(kMixedCards, kSum, {"NCCL_COMM_BLOCKING=0", "NCCL_GRAPH_MIXING_SUPPORT=0"}));
}

// The first two cards are sound, so the cases on them pass before and after the one on all three.
std::string failure_between_sound_cases(const std::string& fault, int timeout_s = 300) {
  const TemporaryFolder folder;
  const std::string suite = folder.write("sums.yaml", R"(benchmarks:
    - {workload: allreduce, size: 4KiB, gpus: 2}
    - {workload: allreduce, size: 4KiB, gpus: 3, timeout: )" +
                                                          std::to_string(timeout_s) + R"(}
    - {workload: allreduce, size: 8KiB, gpus: 2})");
  const Reported run = report_on(with_fault(fault), "run " + suite);
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(run.file.results.at(0).status, Status::ok);
  EXPECT_EQ(run.file.results.at(1).status, Status::failed);
  EXPECT_TRUE(run.file.results.at(1).metrics.empty());
  EXPECT_EQ(run.file.results.at(2).status, Status::ok);
  return run.file.results.at(1).reason;
}

TEST(Nccl, AHungLinkEndsAtTheTimeoutAndIsNamed) {
  const std::string reason = failure_between_sound_cases("hung-link=2", 3);
  EXPECT_CONTAINS(reason, kLink);
  EXPECT_CONTAINS(reason, "timeout");
  EXPECT_CONTAINS(reason, "IOMMU");
}

TEST(Nccl, ACorruptLinkIsNamedHoweverLateItGoesBad) {
  EXPECT_CONTAINS(failure_between_sound_cases("corrupt-link=2"), kLink + std::string(" corrupts"));
  const std::string late = failure_between_sound_cases("corrupt-link=2+good-transfers=5");
  EXPECT_CONTAINS(late, "different values");
  EXPECT_CONTAINS(late, kLink + std::string(" corrupts"));
}

TEST(Nccl, AnAsynchronousErrorEndsTheCaseWithItsTextAndARemedy) {
  EXPECT_CONTAINS(failure_between_sound_cases("link-error=2"), kLink);
  const std::string late = failure_between_sound_cases("link-error=2+good-transfers=5");
  for (const char* part : {"cuda:1", "the connection to rank 2 was reset", "NCCL_P2P_DISABLE=1", "--shm-size"}) {
    EXPECT_CONTAINS(late, part);
  }
}

// Its three heads and three layers go to three cards.
Reported run_llama(const std::string& profile, const std::string& words) {
  const TemporaryFolder folder;
  const std::string model = folder.write("config.json", R"({"model_type": "llama", "hidden_size": 96,
      "intermediate_size": 96, "num_hidden_layers": 3, "num_attention_heads": 3, "vocab_size": 101})");
  return report_on(profile, "run llm model=" + model + " dtype=fp32 max_time=0.05 " + words);
}

TEST(Nccl, ASplitModelGivesTheTokensOfOneCardReplayedOrPlain) {
  const Reported alone = run_llama("volta", "prompt=2 generate=3");
  const Reported split = run_llama(kMixedCards, "prompt=2 generate=3 split=layer,tensor graph=true,false");
  expect_sound(split);
  EXPECT_EQ(split.file.results.size(), 4U);
  for (const Result& result : split.file.results) {
    EXPECT_EQ(result.verification.value().tokens, alone.only().verification.value().tokens) << result.id;
    EXPECT_FALSE(contains(io::joined(texts_of(result.warnings)), "refused")) << result.id;
  }
}

TEST(Nccl, WhatOneCardRefusesOrGetsWrongDoesNotPutTheTeamOutOfStep) {
  for (const auto& [fault, warning] : {std::pair{"refuse-capture", "was refused on cuda:1, so plain launches"},
                                       {"lossy-graph", "the captured graph gave a wrong answer"},
                                       {"wrong-algorithm", "cuda:1: Linear"}}) {
    const Reported run = run_llama(with_fault(fault), "phase=prefill prompt=20 split=tensor");
    EXPECT_EQ(run.only().status, Status::ok) << run.err;
    EXPECT_CONTAINS(io::joined(texts_of(run.only().warnings)), warning);
  }
}

TEST(Nccl, CorruptionThatTheSampledChecksMissStillFailsTheCase) {
  const Reported run = run_llama(with_fault("corrupt-link=2+good-transfers=1"), "phase=prefill prompt=20 split=tensor");
  EXPECT_EQ(run.only().status, Status::failed);
  EXPECT_TRUE(run.only().metrics.empty());
  EXPECT_CONTAINS(run.only().reason, kLink + std::string(" corrupts"));
}

TEST(Nccl, UnlikeCardsTrainInTheTypesThatAllHave) {
  const Reported run =
      report_on("pascal,hopper", "run train model=vae batch=2 parallel=data dtype=fp32,bf16 max_time=0.05");
  EXPECT_FALSE(contains(run.err, "virtual GPU:")) << run.err;
  ASSERT_EQ(run.file.results.size(), 2U);
  EXPECT_EQ(run.file.results[0].status, Status::ok) << run.err;
  EXPECT_EQ(io::joined(texts_of(run.file.results[0].warnings)), "");
  EXPECT_EQ(run.file.results[1].status, Status::skipped);
  EXPECT_CONTAINS(run.file.results[1].reason, "cuda:0: bf16");
}

}  // namespace
}  // namespace gpubench::testing
