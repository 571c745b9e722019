// Cases that several unlike cards share, from the command line through NCCL, on sound links and on faulty ones.
#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

constexpr const char* kMixed = "pascal,pascal60,volta";
constexpr const char* kSum = "run allreduce size=4KiB";
constexpr const char* kLink = "the link from cuda:1 to cuda:2";

std::string with_fault(const std::string& fault) { return "pascal,pascal60+" + fault + ",volta"; }

void expect_sound(const Reported& run) {
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_FALSE(contains(run.err, "virtual GPU:")) << run.err;
  EXPECT_FALSE(run.file.results.empty());
  for (const Result& result : run.file.results) {
    EXPECT_EQ(result.status, Status::ok) << result.id << ": " << result.reason;
    EXPECT_FALSE(contains(joined(result.warnings), "wrong answer")) << result.id;
  }
}

TEST(Nccl, SumsInEveryTypeAndKeepsItsLogOffTheResults) {
  const Reported run = report_on(kMixed, "run allreduce size=4100 dtype=fp32,fp16,bf16 gpus=3", {"NCCL_DEBUG=INFO"});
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

// The first two cards are sound, so the cases on them pass before and after the one on all three.
std::string failure_between_sound_cases(const std::string& fault) {
  const TemporaryFolder folder;
  const std::string suite = folder.write("sums.yaml", R"(benchmarks:
    - {workload: allreduce, size: 4KiB, gpus: 2}
    - {workload: allreduce, size: 4KiB, gpus: 3, timeout: 3}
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
  const std::string reason = failure_between_sound_cases("hung-link=2");
  EXPECT_CONTAINS(reason, kLink);
  EXPECT_CONTAINS(reason, "timeout");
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

}  // namespace
}  // namespace gpubench::testing
