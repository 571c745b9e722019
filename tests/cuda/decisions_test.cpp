// What the backend decides without a card: which plan wins, what a card lacks, and what to tell its owner.
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "backend/common/tuning.hpp"
#include "backend/cuda/arithmetic.hpp"
#include "backend/cuda/setup_problems.hpp"
#include "gpubench/errors.hpp"
#include "tests/support/process.hpp"

namespace gpubench::cuda {
namespace {

using Ranking = std::vector<std::size_t>;

// Each plan's successive times, of which the last repeats. A negative one is a refusal.
struct ScriptedPlans {
  Ranking rank() {
    Ranking plans;
    for (std::size_t plan = 0; plan < times.size(); ++plan) plans.push_back(plan);
    return common::rank_plans(plans, [&](std::size_t plan) -> std::optional<double> {
      const double seconds = times[plan][std::min(runs[plan]++, times[plan].size() - 1)];
      return seconds < 0 ? std::nullopt : std::optional(seconds);
    });
  }
  std::vector<std::vector<double>> times;
  std::map<std::size_t, std::size_t> runs;
};

TEST(Tuning, ASlowFirstLaunchDoesNotCostAPlanItsPlace) {
  EXPECT_EQ((ScriptedPlans{{{2e-3}, {50e-3, 1e-3}, {3e-3}}}.rank()), (Ranking{1, 0, 2}));
  EXPECT_EQ((ScriptedPlans{{{5.0, 2e-3}, {5.0, 1e-3}}}.rank()), (Ranking{1, 0}));
}

TEST(Tuning, ASlowPlanLeavesNoneUntimedOrRankedCold) {
  ScriptedPlans race{{{4.0}, {3.0}, {2e-3}, {80e-3, 1e-3}}};
  EXPECT_EQ(race.rank(), (Ranking{3, 2, 1, 0}));
  EXPECT_EQ(race.runs[0], 2);
}

TEST(Tuning, FollowsAClockThatIsStillRising) {
  EXPECT_EQ((ScriptedPlans{{{.013, .012, .011, .010, .009}, {.012, .011, .0105, .010, .0095}}}.rank()),
            (Ranking{0, 1}));
}

TEST(Tuning, OneInterruptionDoesNotCostAPlanItsPlace) {
  EXPECT_EQ((ScriptedPlans{{{2e-3}, {1e-3, 9e-3, 1e-3}}}.rank()), (Ranking{1, 0}));
}

// Events that tick every microsecond read both as 4 or 5.
TEST(Tuning, TellsApartPlansThatDifferByLessThanATick) {
  ScriptedPlans race{{{}, {}}};
  for (int run = 0; run < 200; ++run) {
    race.times[0].push_back(run % 4 == 0 ? 4e-6 : 5e-6);
    race.times[1].push_back(run % 4 == 1 ? 5e-6 : 4e-6);
  }
  EXPECT_EQ(race.rank(), (Ranking{1, 0}));
}

TEST(Tuning, SteadyPlansRunThriceAndALonePlanNever) {
  ScriptedPlans steady{{{2e-3}, {1e-3}}}, lone{{{1e-3}}};
  EXPECT_EQ(steady.rank(), (Ranking{1, 0}));
  EXPECT_EQ(steady.runs[0] + steady.runs[1], 6);
  EXPECT_EQ(lone.rank(), Ranking{0});
  EXPECT_TRUE(lone.runs.empty());
}

TEST(Tuning, AnOpOfSecondsTriesThreePlansAndKeepsTheRestInOrder) {
  ScriptedPlans slow{{{4.0}, {3.0}, {3.5}, {2.0}, {1.0}}};
  EXPECT_EQ(slow.rank(), (Ranking{1, 2, 0, 3, 4}));
  EXPECT_EQ(slow.runs, (std::map<std::size_t, std::size_t>{{0, 2}, {1, 1}, {2, 1}}));
}

TEST(Tuning, DropsPlansThatAreRefusedEarlyOrLate) {
  EXPECT_EQ((ScriptedPlans{{{-1}, {1e-3, -1}, {2e-3}}}.rank()), Ranking{2});
  EXPECT_EQ((ScriptedPlans{{{-1}, {-1}}}.rank()), Ranking{});
}

TEST(Arithmetic, EachTypeRunsOnTheCardsThatHaveIt) {
  const auto cards_with = [](DType type, Math math) {
    std::vector<int> capable;
    for (const int capability : {52, 60, 61, 70, 75, 80, 86, 89, 120}) {
      try {
        require_arithmetic({.compute_capability = capability}, type, math);
        capable.push_back(capability);
      } catch (const Unsupported& reason) {
        EXPECT_CONTAINS(std::string(reason.what()), "compute capability");
      }
    }
    return capable;
  };
  for (const DType type : {DType::f64, DType::f32, DType::f16}) EXPECT_EQ(cards_with(type, Math::full).size(), 9);
  EXPECT_EQ(cards_with(DType::f16, Math::fp16_sum), (std::vector{60, 70, 75, 80, 86, 89, 120}));
  EXPECT_EQ(cards_with(DType::i8, Math::full), (std::vector{61, 70, 75, 80, 86, 89, 120}));
  EXPECT_EQ(cards_with(DType::f32, Math::tf32), (std::vector{80, 86, 89, 120}));
  EXPECT_EQ(cards_with(DType::bf16, Math::full), (std::vector{80, 86, 89, 120}));
  EXPECT_EQ(cards_with(DType::f8, Math::full), (std::vector{89, 120}));
}

TEST(SetupProblems, TellAMissingDriverFromAnOldOne) {
  EXPECT_CONTAINS(setup_problem(cudaErrorInsufficientDriver, {0, 12090}), "no NVIDIA driver is installed");
  EXPECT_CONTAINS(setup_problem(cudaErrorInsufficientDriver, {12040, 13000}), "install driver 580 or newer");
  EXPECT_CONTAINS(setup_problem(cudaErrorInsufficientDriver, {11040, 12090}), "install driver 525 or newer (a K80");
}

TEST(SetupProblems, AnErrorThatHasNoNameKeepsItsNumber) {
  EXPECT_CONTAINS(setup_problem(static_cast<cudaError_t>(987), {12090, 12090}), "987");
}

TEST(SetupProblems, MissingCodeNamesTheDriverTheToolkitAndTheArchitectures) {
  for (const cudaError_t status : {cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion}) {
    const std::string problem = setup_problem(status, {12020, 12090, {52, 61}});
    for (const char* part : {"CUDA 12.2", "CUDA 12.9", "sm_52, sm_61", "scripts/build"}) EXPECT_CONTAINS(problem, part);
  }
}

TEST(SetupProblems, SomeCardsAreKnownToBeUnusableBeforeTheyAreOpened) {
  const auto problem = [](int capability, const Installation& installation, int mode = cudaComputeModeDefault) {
    return card_problem({.compute_capability = capability}, mode, installation);
  };
  EXPECT_CONTAINS(problem(37, {12000, 12090}), "K80");
  EXPECT_CONTAINS(problem(70, {13000, 13000, {90}}), "GPUBENCH_TOOLCHAIN=conda");
  EXPECT_CONTAINS(problem(86, {13000, 13000, {90}}), "has code for sm_90");
  EXPECT_CONTAINS(problem(90, {13000, 13000}, cudaComputeModeProhibited), "nvidia-smi -c DEFAULT");
  EXPECT_EQ(problem(52, {13000, 12090, {52, 120}}), "");
  EXPECT_EQ(problem(120, {13000, 13000, {90}}, cudaComputeModeExclusiveProcess), "");
}

}  // namespace
}  // namespace gpubench::cuda
