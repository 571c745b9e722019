// A plan that goes wrong costs the case that plan and no more, and the result says so. A faulty card still fails.
#include <algorithm>

#include "tests/virtual_gpu/cli/virtual_cli.hpp"

namespace gpubench::testing {
namespace {

using Cause = DroppedPlan::Cause;

const std::string kRacedGemm = "run gemm size=32 timeout=3";
const std::string kRacedConv = "run conv batch=1 channels=8 height=6 filters=8 timeout=3";

void expect_dropped(const Result& result, Cause cause, bool library, std::string_view warning) {
  EXPECT_EQ(result.status, Status::ok) << result.reason;
  EXPECT_CONTAINS(io::joined(texts_of(result.warnings)), warning);
  ASSERT_EQ(result.dropped_plans.size(), 1U);
  const DroppedPlan& dropped = result.dropped_plans[0];
  EXPECT_EQ(dropped.cause, cause);
  EXPECT_EQ(dropped.plan.library, library);
  EXPECT_NE(dropped.plan.name, result.plan);
  EXPECT_NE(dropped.detail, "");
}

TEST(DroppedPlans, AWrongOrRefusedAlgorithmFallsBackToTheNext) {
  for (const std::string& command : {kRacedGemm, kRacedConv}) {
    expect_dropped(report_on("volta+wrong-algorithm", command).only(), Cause::wrong_answer, true, "wrong answer");
    expect_dropped(report_on("volta+refuse-engine", command).only(), Cause::refused, true, "refused");
  }
}

TEST(DroppedPlans, ALibraryAlgorithmThatFaultsCrashesOrHangsIsLeftOutOfASecondRun) {
  const std::string fastest = report_on("volta", kRacedGemm).only().plan;
  for (const auto& [fault, cause] :
       {std::pair{"sticky-error", Cause::fault}, {"crash", Cause::fault}, {"hang", Cause::hang}}) {
    SCOPED_TRACE(fault);
    const Reported run = report_on(std::string("volta+faulty-algorithm+") + fault, kRacedGemm);
    EXPECT_EQ(run.status, 0);
    expect_dropped(run.only(), cause, true, "ran again without");
    EXPECT_EQ(run.only().dropped_plans.at(0).plan.name, fastest);
  }
  expect_dropped(report_on("volta+faulty-algorithm+sticky-error", kRacedConv).only(), Cause::fault, true, "faulted");
}

// From the first run of the race to the last sample. Only the audit, which is one run, names no plan.
TEST(DroppedPlans, AFaultIsPutDownToItsPlanInEachStage) {
  std::string stages;
  for (int runs = 0; runs < 40 && !contains(stages, "sampling"); ++runs) {
    const Reported run = report_on("volta+faulty-algorithm+sticky-later=" + std::to_string(runs), kRacedGemm);
    SCOPED_TRACE(runs);
    expect_dropped(run.only(), Cause::fault, true, "faulted");
    stages += run.only().dropped_plans.at(0).detail;
  }
  for (const char* stage : {"verifying", "warming up", "sampling"}) EXPECT_CONTAINS(stages, stage);
}

// Of its kernels only ColumnSum's first plan has blocks of 512 threads, and several layers use it.
TEST(DroppedPlans, AKernelOfOursThatFaultsOrHangsIsLeftOutOfEveryOp) {
  const std::string command = "run train model=vae batch=257 max_time=0.01 timeout=10";
  const Reported run = report_on("pascal+faulty-kernel=512", command);
  expect_dropped(run.only(), Cause::fault, false, "ColumnSum");
  EXPECT_CONTAINS(run.out, R"("library": false)") << "scripts/gpu-check looks for this";
  expect_dropped(report_on("pascal+hung-kernel=512", command).only(), Cause::hang, false, "hung");
}

TEST(DroppedPlans, AFaultyCardStillFails) {
  const Reported always = report_on("volta+sticky-error", "run train model=vae batch=2");
  EXPECT_EQ(always.status, 1);
  EXPECT_EQ(always.only().dropped_plans.size(), 1U) << "there is one more try, and not one for each plan";
  EXPECT_CONTAINS(always.only().reason, "was running");
  for (const char* fault : {"ecc-error=1", "lost-card=1"}) {
    const Reported run = report_on(std::string("volta+") + fault, kRacedGemm);
    EXPECT_EQ(run.only().status, Status::failed) << fault;
    EXPECT_TRUE(run.only().dropped_plans.empty()) << fault;
  }
}

TEST(DroppedPlans, BurnAndDoctorNeverTryAgain) {
  const std::string card = "volta+no-cudnn+faulty-algorithm+sticky-error";
  for (const char* command : {"burn --duration 1s --memory 4MiB", "doctor --probes cards"}) {
    const Reported run = report_on(card, command);
    EXPECT_EQ(run.status, 1) << command;
    EXPECT_GT(std::ranges::count(run.file.results, Status::failed, &Result::status), 0) << command;
    EXPECT_FALSE(contains(run.out, "dropped_plans")) << command;
  }
}

TEST(DroppedPlans, CardsThatWorkTogetherOrAtOnceAllRunAgain) {
  const std::string cards = "volta,volta+faulty-algorithm+sticky-error";
  const Reported at_once = report_on(cards, kRacedGemm + " -d all --concurrent");
  EXPECT_EQ(at_once.status, 0) << at_once.err;
  ASSERT_EQ(at_once.file.results.size(), 4U);
  EXPECT_TRUE(at_once.file.results[2].dropped_plans.empty());
  expect_dropped(at_once.file.results[3], Cause::fault, true, "faulted");

  for (const auto& [fault, cause] : {std::pair{"sticky-error", Cause::fault}, {"hang", Cause::hang}}) {
    const Reported team = report_on(std::string("volta,volta+faulty-algorithm+") + fault,
                                    "run train model=vae batch=2 parallel=data max_time=0.01 timeout=10");
    expect_dropped(team.only(), cause, true, "ran again without");
  }
}

}  // namespace
}  // namespace gpubench::testing
