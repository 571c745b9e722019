// Teams in lock step, with a scripted clock for each rank.
#include <gtest/gtest.h>

#include <array>

#include "graph/builder.hpp"
#include "measure/measure.hpp"
#include "tests/measure/faulty_backend.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/process.hpp"
#include "tests/support/thread_team.hpp"

namespace gpubench::testing {
namespace {

constexpr int kRanks = 3;

// Each rank makes a term, and all get the sum.
Job summing_job(int rank, bool communicates = true) {
  Job job{.work = {.examples = communicates ? kRanks : 1}, .headline = metric::examples_per_s, .shared = communicates};
  const graph::Builder step(job.graph, "step");
  const TensorId term = step.filled("term", DType::f32, {1000}, graph::seeded_unit_variance(rank, "term"));
  job.steps = {{step.routine()}};
  if (!communicates) return job;
  job.answers = job.replicated = {step.persistent("sum", DType::f32, {1000})};
  step.emit(AllReduce{.parts = {{term, job.answers[0]}}});
  return job;
}

class TeamTest : public ::testing::Test {
 protected:
  // Every rank's result must agree on these, so any one will do.
  Result run(const std::function<Job(int rank)>& job_for = {}) {
    const Case benchmark = case_of("gemm size=8 max_time=1");
    std::array<Result, kRanks> results;
    const auto body = [&](Team& team) {
      Script& script = scripts.at(team.rank());
      const auto backend = faulty_backend(script);
      const measure::MeasureHooks hooks{.now = [&] { return script.now; }, .team = &team};
      results.at(team.rank()) = job_for ? measure::measure(benchmark, job_for(team.rank()), *backend, hooks)
                                        : measure::measure(benchmark, *backend, hooks);
    };
    run_as_team(kRanks, body, tamper);
    for (const Result& result : results) {
      EXPECT_EQ(result.status, results[0].status);
      EXPECT_EQ(result.reason, results[0].reason);
      EXPECT_EQ(result.metrics, results[0].metrics);
    }
    return results[0];
  }

  void SetUp() override {
    for (Script& script : scripts) script.routine_s = [] { return 0.1; };
  }

  std::array<Script, kRanks> scripts;
  Tamper tamper;
};

TEST_F(TeamTest, TheSlowestSetsTheTimeAndIsMarked) {
  scripts[1].routine_s = [] { return 0.2; };
  const Result result = run();
  ASSERT_EQ(result.status, Status::ok) << result.reason;
  const double quick = 2.0 * 8 * 8 * 8 / 0.1 / 1e12;
  EXPECT_NEAR(result.time->median_s, 0.2, 1e-9);
  EXPECT_NEAR(result.metrics.at("tflops") / quick, 0.5, 1e-9);
  EXPECT_NEAR(result.metrics.at("total_tflops") / quick, 2.5, 1e-9);
  EXPECT_EQ(result.metrics.at("slowest_rank"), 1);
  ASSERT_EQ(result.ranks.size(), kRanks);
  for (const RankResult& rank : result.ranks) {
    EXPECT_EQ(rank.outlier, rank.rank == 1);
    EXPECT_NEAR(rank.metrics.at("tflops") / quick, rank.rank == 1 ? 0.5 : 1, 1e-9);
    EXPECT_EQ(scripts.at(rank.rank).routines_run, scripts[0].routines_run);
  }
}

TEST_F(TeamTest, OneRanksSkipIsEveryonesAndNamesIt) {
  const Result result = run([](int rank) {
    Job job = summing_job(rank);
    if (rank == 2) graph::Builder(job.graph, "unused").persistent("huge", DType::f32, {std::int64_t{1} << 46});
    return job;
  });
  EXPECT_EQ(result.status, Status::skipped);
  EXPECT_CONTAINS(result.reason, "rank 2: does not fit");
}

TEST_F(TeamTest, OneRanksWrongAnswerFailsAllOrIsRetriedByAll) {
  scripts[1].victim = "term";
  scripts[1].damage = [](float value) { return value + 1; };
  const Result failed = run([](int rank) { return summing_job(rank); });
  EXPECT_EQ(failed.status, Status::failed);
  EXPECT_CONTAINS(failed.reason, "rank 1: wrong answer from Fill term");

  scripts[1].plans = 2;
  scripts[1].damaged_plans = 1;
  const Result retried = run([](int rank) { return summing_job(rank); });
  ASSERT_EQ(retried.status, Status::ok) << retried.reason;
  EXPECT_CONTAINS(retried.warnings.at(0).text, "rank 1: Fill term");
}

TEST_F(TeamTest, OneRanksUntimedWorkFailsAll) {
  scripts[2].share_between_marks = 0.5;
  EXPECT_CONTAINS(run().reason, "rank 2: the timing cannot be trusted");
}

TEST_F(TeamTest, ACorruptLinkIsNamed) {
  tamper = [](int from, int to, std::span<std::byte> bytes) {
    if (from == 2 && to == 1) bytes[12345] ^= std::byte{1};
  };
  const Result result = run([](int rank) { return summing_job(rank); });
  EXPECT_EQ(result.status, Status::failed);
  EXPECT_CONTAINS(result.reason, "the link from rank 2 to rank 1 corrupts data: 1 of 65536 words");
}

TEST_F(TeamTest, AWrongSumFailsThoughAllAgreeOnIt) {
  tamper = [](int from, int /*to*/, std::span<std::byte> bytes) {
    if (from == -1) bytes[1] ^= std::byte{0x80};
  };
  EXPECT_CONTAINS(run([](int rank) { return summing_job(rank); }).reason, "wrong answer from AllReduce");
}

TEST_F(TeamTest, ReplicasThatDifferInOneBitFail) {
  tamper = [](int from, int to, std::span<std::byte> bytes) {
    if (from == -1 && to == 2) bytes[400] ^= std::byte{1};
  };
  EXPECT_CONTAINS(run([](int rank) { return summing_job(rank); }).reason,
                  "rank 1 and rank 2 ended with different values of sum");
}

TEST_F(TeamTest, ScalingIsComparedWithTheWorkDoneAlone) {
  std::array<bool, kRanks> communicating{};
  for (int rank = 0; rank < kRanks; ++rank) {
    scripts.at(rank).routine_s = [&, rank] { return communicating.at(rank) ? 0.25 : rank == 2 ? 0.2 : 0.1; };
    // The first timed run of the team's job comes after its verification, and after all runs of the job alone.
    scripts.at(rank).after_routine = [&, rank](const Graph& graph, Program&, RoutineId) {
      communicating.at(rank) = graph.tensors.size() > 1;
    };
  }
  const Result result = run([](int rank) {
    Job job = summing_job(rank);
    job.alone = [rank] { return summing_job(rank, false); };
    return job;
  });
  ASSERT_EQ(result.status, Status::ok) << result.reason;
  EXPECT_NEAR(result.metrics.at("examples_per_s"), 12, 1e-6);
  EXPECT_NEAR(result.metrics.at("single_examples_per_s"), 10, 1e-6);
  EXPECT_NEAR(result.metrics.at("scaling_efficiency_percent"), 40, 1e-6);
  EXPECT_NEAR(result.metrics.at("exposed_communication_ms"), 50, 1e-6);
  EXPECT_EQ(result.metrics.at("slowest_rank"), 2);
  EXPECT_NEAR(result.ranks.at(2).metrics.at("examples_per_s"), 5, 1e-6);
}

TEST(Concurrent, ADeviceWorksOnUntilTheOthersHaveTheirSamples) {
  Script script;
  const auto backend = faulty_backend(script);
  int at_start = 0;
  std::vector<int> when_asked;
  const measure::MeasureHooks hooks{.now = [&] { return script.now; },
                                    .await_start = [&] { at_start = script.routines_run; },
                                    .others_sampling =
                                        [&] {
                                          when_asked.push_back(script.routines_run);
                                          return when_asked.size() < 2;
                                        }};
  const Result result = measure::measure(case_of("gemm size=8"), *backend, hooks);
  ASSERT_EQ(when_asked.size(), 2U);
  EXPECT_GT(at_start, 0);
  EXPECT_GT(when_asked[0] - at_start, std::ssize(result.time->samples_s));
  EXPECT_GT(when_asked[1], when_asked[0]);
}

}  // namespace
}  // namespace gpubench::testing
