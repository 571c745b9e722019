#include "measure/measure.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "graph/builder.hpp"
#include "io/text.hpp"
#include "results/statistics.hpp"
#include "results/wording.hpp"
#include "tests/measure/faulty_backend.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

constexpr double kFlops = 2.0 * 8 * 8 * 8;

class MeasureTest : public ::testing::Test {
 protected:
  Result run(const std::string& words = "gemm size=8") { return measure::measure(case_of(words), *backend, hooks); }

  void set_peak(double ceiling, bool certain) {
    hooks.peak = [=](std::string_view unit) { return Peak{std::string(unit), ceiling / 2, ceiling, certain}; };
  }

  static void expect_failure(const Result& result, std::string_view reason) {
    EXPECT_EQ(result.status, Status::failed);
    EXPECT_CONTAINS(result.reason, reason);
    EXPECT_NE(result.cause, Cause::none);
    EXPECT_TRUE(result.metrics.empty());
    EXPECT_FALSE(result.time);
    EXPECT_FALSE(result.verification->passed);
  }

  // One step whose loss is 2 and which overflows when `overflows(loss scale)` says so.
  Result train(const std::function<bool(float)>& overflows) {
    Job job{.max_iterations = 2, .work = {.examples = 1}};
    const graph::Builder reset(job.graph, "reset");
    const graph::Builder step(job.graph, "step");
    const Job::Training training{step.filled("loss", DType::f32, {1}, Seeded::constant(2)),
                                 step.persistent("scale", DType::f32, {1}),
                                 reset.filled("overflow", DType::i32, {1}, Seeded::constant(0)), 1024};
    job.training = training;
    job.reset = {reset.routine()};
    job.steps = {{step.routine()}};
    script.after_routine = [&](const Graph&, Program& program, RoutineId routine) {
      float scale = 0;
      program.read(training.loss_scale, 0, std::as_writable_bytes(std::span(&scale, 1)));
      const std::int32_t yes = 1;
      if (routine == step.routine() && overflows(scale))
        program.write(training.overflow, 0, std::as_bytes(std::span(&yes, 1)));
    };
    return measure::measure(case_of("gemm size=8"), job, *backend, hooks);
  }

  Script script;
  std::unique_ptr<Backend> backend = faulty_backend(script);
  measure::MeasureHooks hooks{.now = [this] { return script.now; }};
};

TEST_F(MeasureTest, ARateIsTheWorkOverTheMedian) {
  set_peak(kFlops / 1e-3 / 1e12, true);
  hooks.stop_telemetry = [] {
    return Telemetry{.power_w = 200, .other_processes = 1, .throttling = {Throttle::thermal}};
  };
  const Result result = run();
  ASSERT_EQ(result.status, Status::ok) << result.reason;
  EXPECT_NEAR(result.time->median_s, 1e-3, 1e-9);
  EXPECT_DOUBLE_EQ(result.metrics.at("tflops"), kFlops / 1e12 / result.time->median_s);
  EXPECT_NEAR(result.metrics.at("percent_of_peak"), 200, 1e-3);  // Boost above the rating is no failure.
  EXPECT_NEAR(result.metrics.at("joules_per_tflop") * kFlops / 1e12, 0.2, 1e-6);
  EXPECT_EQ(result.warnings.size(), 2);
  EXPECT_TRUE(result.verification->passed);
  EXPECT_LE(result.verification->error, result.verification->tolerance);
  EXPECT_NEAR(script.now, 1.5, 0.15);  // Half a second to warm up, and one of steady samples.
}

TEST_F(MeasureTest, TheChosenPlansSayWhichPeakApplies) {
  // The rate is 2.5 times the fp16 peak.
  hooks.peak = [](std::string_view unit) {
    const double peak = kFlops / 1e-3 / 1e12 / 2.5 * (unit == "int8" ? 4 : unit == "fp16_acc16" ? 2.5 : 1);
    return Peak{std::string(unit), peak, peak, true};
  };
  Job job{.work = {.flops = kFlops}, .headline = metric::tflops, .compute_unit = "fp16"};
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder step(job.graph, "step");
  for (const std::int64_t rows : {6, 2}) {
    step.emit(Matmul{.a = setup.filled("a", DType::f32, {rows, 8}, {.key = 1}),
                     .b = setup.filled("b", DType::f32, {8, 8}, {.key = 2}),
                     .out = step.persistent("out", DType::f32, {rows, 8})});
  }
  job.setup = {setup.routine()};
  job.steps = {{step.routine()}};
  const auto with = [&](Numerics large, Numerics small) {
    script.numerics = [&](OpRef op, int /*plan*/) {
      return op.routine != step.routine() ? Numerics{} : op.index == 0 ? large : small;
    };
    return measure::measure(case_of("gemm size=8"), job, *backend, hooks);
  };
  EXPECT_CONTAINS(with({}, {}).reason, "impossible rate");
  EXPECT_EQ(with({}, {}).cause, Cause::bad_timing);
  EXPECT_CONTAINS(io::joined(texts_of(with({.winograd_tile = 6}, {}).warnings)), "skip multiplications");

  const Result int8 = with({.int8_block = 32}, {});
  EXPECT_EQ(int8.peak, "int8");
  EXPECT_NEAR(int8.metrics.at("percent_of_peak"), 62.5, 1e-3);
  EXPECT_EQ(io::joined(results::notes_of(int8)), "");
  EXPECT_EQ(with({}, {.int8_block = 32}).peak, "fp16") << "the faster unit only raises the ceiling";

  const Result summed = with({.fp16_sums = true}, {.fp16_sums = true});
  EXPECT_EQ(summed.peak, "fp16_acc16");
  EXPECT_TRUE(summed.fp16_sums);
  ASSERT_EQ(results::notes_of(summed).size(), 1);
  EXPECT_CONTAINS(results::notes_of(summed)[0], "summed in fp16");
}

TEST_F(MeasureTest, NoisySamplesUseAllOfMaxTimeInAtMost200) {
  std::mt19937 random(1);
  script.routine_s = [&] { return 0.004 * std::exp(std::normal_distribution()(random)); };
  const Result result = run("gemm size=8 max_time=8");
  EXPECT_NEAR(script.now, 8.5, 0.3);
  EXPECT_GE(result.time->samples_s.size(), 100);
  EXPECT_LE(result.time->samples_s.size(), 200);
}

TEST_F(MeasureTest, EachCaseWarmsUpSoASlowStartIsInNoSample) {
  for (const char* words : {"gemm size=16", "gemm size=8"}) {
    script.routine_s = [this, warm_at = script.now + 0.3] { return script.now < warm_at ? 0.05 : 0.001; };
    EXPECT_NEAR(std::ranges::max(run(words).time->samples_s), 0.001, 1e-9) << words;
  }
}

TEST_F(MeasureTest, ADurationOfZeroOrLessIsNoRate) {
  for (const double share : {0.0, -1.0}) {
    script.share_between_marks = share;
    expect_failure(run(), "cannot be trusted");
  }
}

TEST_F(MeasureTest, TakesSixSamplesOrThreeLongOnes) {
  script.routine_s = [] { return 0.5; };
  const Timing six = *run("gemm size=8 max_time=0.1").time;
  EXPECT_EQ(six.samples_s.size(), 6);
  EXPECT_TRUE(six.ci95_s);
  script.routine_s = [] { return 2.0; };
  const Timing three = *run("gemm size=8 max_time=0.1").time;
  EXPECT_EQ(three.samples_s.size(), 3);
  EXPECT_FALSE(three.ci95_s);
}

TEST_F(MeasureTest, AWrongAnswerOrNanFailsAndNamesTheOp) {
  script.victim = "C";
  script.damage = [](float value) { return value + 1e-4F; };
  expect_failure(run(), "wrong answer from Matmul C");
  script.damage = [](float) { return NAN; };
  expect_failure(run(), "nan");
}

TEST_F(MeasureTest, AWrongPlanFallsBackToTheNext) {
  script = {.victim = "C", .damage = [](float value) { return -value; }, .damaged_plans = 1, .plans = 2};
  const Result result = run();
  EXPECT_EQ(result.status, Status::ok);
  EXPECT_EQ(result.plan, "plan 1");
  EXPECT_CONTAINS(result.warnings.at(0).text, "(plan 0) gave a wrong answer");
}

// The second layer has the first one's signature, and so is not checked.
TEST_F(MeasureTest, AnOverflowIsNotBlamedOnTheOpThatReadsIt) {
  Job job{.work = {.flops = kFlops}, .headline = metric::tflops};
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder step(job.graph, "step");
  TensorId x = step.temporary("x", DType::f32, {2, 8});
  step.emit(Fill{x, {.key = 1}});
  for (const auto& [name, width] : {std::pair{"first", 8}, {"second", 8}, {"head", 3}}) {
    const TensorId y = step.temporary(name, DType::f32, {2, width});
    step.emit(Matmul{.a = x, .b = setup.filled("w", DType::f32, {width, 8}, {.key = 2}), .out = y});
    x = y;
  }
  job.setup = {setup.routine()};
  job.steps = {{step.routine()}};
  script = {.victim = "second", .damage = [](float) { return INFINITY; }, .damaged_plans = 1, .plans = 3};
  const Result failed = measure::measure(case_of("gemm size=8"), job, *backend, hooks);
  expect_failure(failed, "second holds NaN or infinity: the values overflowed fp32");
  EXPECT_TRUE(failed.dropped_plans.empty());

  script.numerics = [&](OpRef op, int plan) {
    return Numerics{.fp16_sums = plan == 0 && op.routine == step.routine() && (op.index == 1 || op.index == 2)};
  };
  const Result mended = measure::measure(case_of("gemm size=8"), job, *backend, hooks);
  EXPECT_EQ(mended.status, Status::ok) << mended.reason;
  EXPECT_FALSE(mended.fp16_sums);
  ASSERT_EQ(mended.dropped_plans.size(), 1);
  EXPECT_CONTAINS(mended.dropped_plans[0].plan.op, "first");
}

TEST_F(MeasureTest, TheTimedRunMustRepeatTheVerifiedAnswer) {
  script = {.victim = "C", .damage = [](float value) { return value + 0.1F; }, .only_when_replayed = true};
  expect_failure(run(), "did not give the verified answer again");
  script.can_stop_replaying = true;
  const Result result = run();
  EXPECT_EQ(result.status, Status::ok);
  EXPECT_CONTAINS(result.warnings.at(0).text, "plain launches were timed");
}

TEST_F(MeasureTest, WorkThatEscapesTheEventsFails) {
  script.share_between_marks = 0.8;
  expect_failure(run(), "cannot be trusted");
  script.share_between_marks = 0;
  expect_failure(run(), "cannot be trusted");
  script.share_between_marks = 0.95;
  EXPECT_EQ(run().status, Status::ok);
}

TEST_F(MeasureTest, WaitingForATurnOnASharedCardDoesNot) {
  for (const double wait_s : {0.003, 0.05}) {
    script.wait_for_turn_s = wait_s;
    const Result result = run();
    ASSERT_EQ(result.status, Status::ok) << result.reason;
    EXPECT_NEAR(result.time->median_s, 1e-3, 1e-9);
  }
}

TEST_F(MeasureTest, AnImpossibleRateFailsOnlyAgainstACertainPeak) {
  set_peak(kFlops / 1e-3 / 1e12 / 1.06, true);
  expect_failure(run(), "impossible rate");
  set_peak(1e-15, true);
  expect_failure(run("bandwidth size=4KiB"), "memory peak");
  EXPECT_CONTAINS(run("conv batch=1 channels=2 height=3 filters=2").warnings.at(0).text, "Winograd");
  set_peak(1e-15, false);
  EXPECT_CONTAINS(run().warnings.at(0).text, "not known for certain");
}

TEST_F(MeasureTest, TheLossScaleIsHalvedUntilNoTimedStepOverflows) {
  script.routine_s = [] { return 0.02; };
  // 256 overflows only once sampling is under way.
  const Result result = train([&](float scale) { return scale > 256 || (scale == 256 && script.now > 1); });
  ASSERT_EQ(result.status, Status::ok) << result.reason;
  EXPECT_EQ(result.verification->loss_scale, 128);
  EXPECT_EQ(result.verification->losses, (std::vector<double>{2, 2, 2}));
  EXPECT_NEAR(result.time->median_s, 0.02, 1e-9);  // The resets are not timed.
  expect_failure(train([](float) { return true; }), "not finite at any loss scale");
}

TEST_F(MeasureTest, WhatDoesNotFitIsSkippedWithTheNumbers) {
  const Result result = run("gemm size=1048576");
  EXPECT_EQ(result.status, Status::skipped);
  EXPECT_CONTAINS(result.reason, "12.0 TiB");
  EXPECT_EQ(result.cause, Cause::out_of_memory);
}

TEST_F(MeasureTest, ASearchIsNotWonByOneLuckyTry) {
  Target target{.device = backend->device(), .now = hooks.now};
  std::map<double, int> tries;
  target.try_out = [&](const Job& job) {
    script.now += 0.1;
    const double flops = *job.work.flops;
    const bool lucky = flops == 2.0 * 256 * 256 * 256 && tries[flops]++ == 0;
    return flops / (lucky ? 9e12 : flops == 2.0 * 512 * 512 * 512 ? 2e12 : 1e12);
  };
  const Job job = find_workload("gemm-search")->build(case_of("gemm-search max_size=512 max_time=5"), target);
  EXPECT_EQ(job.work.flops, 2.0 * 512 * 512 * 512);
  EXPECT_LE(script.now, 5);
}

TEST(Statistics, TheMedianIntervalUsesTheBinomialRanks) {
  EXPECT_EQ(results::median({4, 1, 3, 2}), 2.5);
  EXPECT_THROW(results::median({}), std::invalid_argument);
  EXPECT_FALSE(results::median_interval({1, 2, 3, 4, 5}));
  EXPECT_EQ(results::median_interval({6, 2, 3, 4, 5, 1}), (std::array<double, 2>{1, 6}));
  std::vector<double> hundred(100);
  std::iota(hundred.begin(), hundred.end(), 1);
  EXPECT_EQ(results::median_interval(hundred), (std::array<double, 2>{40, 61}));
}

TEST(Statistics, TheIntervalHoldsTheTrueMedian95TimesIn100) {
  std::mt19937 random(2);
  int held = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> samples(6 + random() % 60);
    for (double& sample : samples) sample = std::lognormal_distribution()(random);
    const auto [low, high] = *results::median_interval(samples);
    held += low <= 1 && 1 <= high ? 1 : 0;
  }
  EXPECT_GE(held, 950);
}

}  // namespace
}  // namespace gpubench::testing
