#include "gate/gate.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>

#include "gate/baselines.hpp"
#include "gate/gate_output.hpp"
#include "gate/noise.hpp"
#include "gate/second_look.hpp"
#include "gpubench/errors.hpp"
#include "results/statistics.hpp"
#include "samples.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

// Of one case, beside one that never changes.
std::string verdict(const Result& now, const std::vector<Result>& earlier, const gate::GateOptions& options = {}) {
  std::vector<results::ResultFile> baselines;
  baselines.reserve(earlier.size());
  for (const Result& result : earlier) baselines.push_back(file_of({result, gemm_result(99, 1)}));
  const results::ResultFile file = file_of({now, gemm_result(99, 1)});
  const gate::GateReport report = gate::check_run(file, baselines, options);
  return std::string(name_of(std::ranges::find(report.cases, now.id, &gate::Judgement::id)->verdict)) +
         (report.passed ? "" : ", fails");
}

Result with(Result result, const std::string& key, double value) {
  result.params.set(key, value);
  return result;
}

const Result usual = gemm_result(8, 1);

TEST(Gate, OnlyASlowdownBeyondTheThresholdFails) {
  EXPECT_EQ(verdict(usual, {usual}), "ok");
  EXPECT_EQ(verdict(gemm_result(8, 1.04), {usual}), "ok");
  EXPECT_EQ(verdict(gemm_result(8, 1.06), {usual}), "slower, fails");
  EXPECT_EQ(verdict(gemm_result(8, 0.5), {usual}), "faster");
  EXPECT_EQ(verdict(gemm_result(8, 1.06), {usual}, {.threshold_percent = 10}), "ok");
  EXPECT_EQ(verdict(with(gemm_result(8, 1.2), "threshold", 25), {usual}), "ok");
  EXPECT_EQ(verdict(with(gemm_result(8, 1.03), "threshold", 2), {usual}, {.threshold_percent = 10}), "slower, fails");
}

TEST(Gate, ScatteredSamplesExcuseOnlyWhatANeighbourCouldCost) {
  const auto scattered = [](double seconds) {
    std::vector<double> samples;
    for (int i = -50; i <= 50; ++i) samples.push_back(seconds * (1 + 0.002 * i));
    Result result = gemm_result(8, seconds);
    result.time = Timing{seconds, results::median_interval(samples), seconds, samples};
    return result;
  };
  EXPECT_EQ(verdict(scattered(1.3), {usual}), "too_noisy");
  EXPECT_EQ(verdict(scattered(1.6), {usual}), "slower, fails");
}

TEST(Gate, LowerIsBetterForALatency) {
  const auto latency = [](double microseconds) {
    Result result = gemm_result(8, microseconds * 1e-6);
    result.headline = metric::latency_us;
    result.metrics = {{"latency_us", microseconds}};
    return result;
  };
  EXPECT_EQ(verdict(latency(5), {latency(4)}), "slower, fails");
  EXPECT_EQ(verdict(with(latency(3), "floor", 3.5), {latency(4)}), "faster");
  EXPECT_EQ(verdict(with(latency(4), "floor", 3.5), {latency(4)}), "below_floor, fails");
  const results::ResultFile file = file_of({latency(4)});
  EXPECT_CONTAINS(gate::format_gate(gate::check_run(file, {file}, {}), file, "github-action-benchmark"),
                  R"("value": 250000)");
}

TEST(Gate, AFloorHoldsWhateverTheBaseline) {
  EXPECT_EQ(verdict(with(usual, "floor", 1.1), {usual}), "below_floor, fails");
  EXPECT_EQ(verdict(with(usual, "floor", 0.9), {gemm_result(7, 1)}, {.filter = "=8|=99"}), "ok");
}

TEST(Gate, ACaseMayNotNewlyFailBeSkippedOrGoMissing) {
  const Result failed = without_rate(usual, Status::failed);
  const Result skipped = without_rate(usual, Status::skipped);
  EXPECT_EQ(verdict(failed, {usual}), "newly_failed, fails");
  EXPECT_EQ(verdict(failed, {skipped}), "newly_failed, fails");
  EXPECT_EQ(verdict(skipped, {usual}), "newly_skipped, fails");
  EXPECT_EQ(verdict(failed, {failed}), "still_failed");
  EXPECT_EQ(verdict(skipped, {skipped}), "still_skipped");
  EXPECT_EQ(verdict(usual, {failed}), "no_baseline");

  const std::vector baselines = {file_of({gemm_result(1, 1), gemm_result(2, 1), gemm_result(3, 1)})};
  results::ResultFile file = file_of({gemm_result(2, 1)});
  EXPECT_EQ(gate::check_run(file, baselines, {}).summary, "FAILED: 2 missing, 1 ok");
  file.filter = R"(size=[2]\d*$)";
  EXPECT_EQ(gate::check_run(file, baselines, {}).summary, "PASSED: 1 ok");
  file.results = {gemm_result(20, 1)};
  EXPECT_EQ(gate::check_run(file, baselines, {.filter = "20"}).summary,
            "FAILED: no case could be judged, 1 no baseline");
  EXPECT_EQ(gate::check_run(file_of({usual, failed}), {file_of({usual})}, {}).cases[0].verdict,
            gate::Verdict::newly_failed);
}

TEST(Gate, NoiseIsItsOwnVerdict) {
  EXPECT_EQ(verdict(gemm_result(8, 1.1, 0.2), {usual}), "too_noisy");
  EXPECT_EQ(verdict(gemm_result(8, 1.0, 0.3), {usual}), "too_noisy");
  EXPECT_EQ(verdict(gemm_result(8, 1.1, 0.2), {usual}, {.strict = true}), "too_noisy, fails");
  EXPECT_EQ(verdict(gemm_result(8, 3, 0.2), {usual}), "slower, fails");
  EXPECT_EQ(verdict(gemm_result(8, 1.12), {gemm_result(8, 0.9), usual, gemm_result(8, 1.1)}), "too_noisy");
  EXPECT_EQ(verdict(gemm_result(8, 1.12), {usual, gemm_result(8, 1.5), usual}), "slower, fails");
}

// Their mean is 12147768280 ns and their deviation 148894758 ns (sums of their squares overflow 64 bits).
TEST(Gate, TheSpreadOfLongRunsIsExact) {
  gate::Evidence history{.threshold = 0.05};
  for (const double ns : {12140144300.0, 12308847400.0, 12225136900.0, 12154929400.0, 11909783400.0})
    history.baseline.push_back({.cost = std::log(ns)});
  history.current = {history.baseline.front()};
  const gate::Assessment assessment = gate::assess({history}).at(0);
  // The gate works in logarithms, and its noise is that of one run less the mean of five.
  EXPECT_NEAR(std::exp(assessment.baseline_cost) / 12147768280, 1, 1e-4);
  EXPECT_NEAR(assessment.noise / std::sqrt(1.2) * 12147768280 / 148894758, 1, 0.01);
}

TEST(Gate, ContentionIsNoiseAndNoRegression) {
  Result disturbed = gemm_result(8, 1.3);
  disturbed.time->samples_s = {1, 1.3, 1.3, 1, 1.3, 1.3, 1.3, 1.3};
  EXPECT_EQ(verdict(disturbed, {usual}), "too_noisy");

  Result waiting = gemm_result(8, 2);
  waiting.metrics["cpu_wait_percent"] = 50;
  EXPECT_EQ(verdict(waiting, {usual}), "too_noisy");
  EXPECT_EQ(verdict(gemm_result(8, 1.5), {waiting}), "too_noisy");
  waiting.metrics["cpu_wait_percent"] = 10;
  EXPECT_EQ(verdict(waiting, {usual}), "slower, fails");

  Result shared = gemm_result(8, 2);
  Result always_shared = usual;
  shared.telemetry = always_shared.telemetry = Telemetry{.other_processes = 1};
  EXPECT_EQ(verdict(shared, {usual}), "too_noisy");
  EXPECT_EQ(verdict(shared, {always_shared}), "slower, fails");
}

TEST(Gate, BaselinesMatchByModelAndMemoryAndNeverByIndex) {
  results::ResultFile pool = file_of({gemm_result(8, 0.1), usual});
  pool.devices.push_back(pool.devices[0]);
  pool.devices[0] = {.id = "cuda:0", .name = "Tesla V100", .memory_bytes = std::int64_t{16} << 30};
  pool.devices[1].id = pool.results[1].device = "cuda:1";
  pool.devices[1].name = "NVIDIA Tesla P40";
  pool.devices[1].memory_bytes = pool.devices[1].memory_bytes / 16 * 15;  // With ECC.
  results::ResultFile file = file_of({usual});
  file.named_devices = {"cuda:0"};
  EXPECT_EQ(gate::check_run(file, {pool}, {}).summary, "PASSED: 1 ok");

  file.devices[0].memory_bytes /= 2;
  EXPECT_THROW(gate::check_run(file, {pool}, {}), BadInput);
  EXPECT_EQ(gate::check_run(file, {file_of({usual})}, {.allow_different_card = true}).changes,
            std::vector<std::string>{"card: Tesla P40 with 24.0 GiB -> Tesla P40 with 12.0 GiB"});
}

TEST(Gate, EachFormatSaysWhichCaseByHowMuchAndWhatChanged) {
  results::ResultFile file = file_of({gemm_result(8, 1.25), without_rate(gemm_result(9, 1), Status::skipped, "<&\"")});
  file.host.driver = "580.65";
  file.build.version = "0.2.0";
  file.results[1].telemetry = Telemetry{.other_processes = 1};
  const gate::GateReport report = gate::check_run(file, {file_of({usual, gemm_result(9, 1)})}, {});
  EXPECT_EQ(report.changes,
            (std::vector<std::string>{"gpubench version: 0.1.0 -> 0.2.0", "other processes on the card: 0 -> 1",
                                      "driver: 550.54 -> 580.65"}));
  EXPECT_CONTAINS(gate::format_gate(report, file, "table"),
                  "FAILED: 1 slower, 1 newly skipped\nChanged since the baseline: gpubench");
  EXPECT_CONTAINS(gate::format_gate(report, file, "markdown"),
                  "| SLOWER | gemm m=8 | 1.00 TFLOP/s | 0.800 TFLOP/s | +25.0% |");
  EXPECT_CONTAINS(gate::format_gate(report, file, "json"), R"("verdict": "slower")");
  EXPECT_CONTAINS(gate::format_gate(report, file, "csv"), "gemm/size=8,cuda:0,slower,true,tflops,1,0.8,");
  const std::string junit = gate::format_gate(report, file, "junit");
  EXPECT_CONTAINS(junit, R"(tests="2" failures="1" errors="1" skipped="0")");
  EXPECT_CONTAINS(junit, R"(<failure message="slower: 0.800 TFLOP/s against 1.00 TFLOP/s, time +25.0%)");
  EXPECT_CONTAINS(junit, "&lt;&amp;&quot;</error>");
  EXPECT_CONTAINS(gate::format_gate(report, file, "github-action-benchmark"),
                  "\"name\": \"gemm/size=8\",\n    \"unit\": \"TFLOP/s\",\n    \"value\": 0.8,");
}

// A 30-case suite whose runs differ by 2%. One sample in 20 is an outlier, and so is a share of whole runs.
class Simulation {
 public:
  Simulation(int baselines, double disturbed_runs, bool repeats)
      : baselines_(baselines), disturbed_runs_(disturbed_runs), repeats_(repeats) {}

  // Percent of checks that fail, when one case takes `slowdown` times as long.
  double alarms(double slowdown) {
    constexpr int kChecks = 1000;
    int failed = 0;
    for (int check = 0; check < kChecks; ++check) {
      std::vector<results::ResultFile> baselines(baselines_);
      for (results::ResultFile& baseline : baselines) baseline = run(1);
      results::ResultFile file = run(slowdown);
      const auto again = [&](const std::string& id, const DeviceInfo& /*device*/) {
        if (repeats_) file.results.push_back(measured(std::stoi(id.substr(id.find('=') + 1)), slowdown));
        return repeats_;
      };
      failed += (repeats_ ? gate::check_with_repeats(file, baselines, {}, again) : gate::check_run(file, baselines, {}))
                        .passed
                    ? 0
                    : 1;
    }
    std::cout << baselines_ << " baselines, x" << slowdown << ": " << failed << " of " << kChecks << " checks fail\n";
    return 100.0 * failed / kChecks;
  }

 private:
  Result measured(int size, double slowdown) {
    const double level = (size == 1 ? slowdown : 1) * std::exp(0.02 * normal_(random_)) * outlier(disturbed_runs_);
    std::vector<double> samples(12);
    for (double& sample : samples) sample = level * std::exp(0.005 * normal_(random_)) * outlier(0.05);
    Result result = gemm_result(size, results::median(samples));
    result.time = Timing{results::median(samples), results::median_interval(samples), 0, samples};
    return result;
  }
  results::ResultFile run(double slowdown) {
    results::ResultFile file = file_of({});
    for (int size = 1; size <= 30; ++size) file.results.push_back(measured(size, slowdown));
    return file;
  }
  double outlier(double chance) { return uniform_(random_) < chance ? 1.1 + 0.4 * uniform_(random_) : 1; }

  int baselines_;
  double disturbed_runs_;
  bool repeats_;
  std::mt19937 random_{3};
  std::normal_distribution<double> normal_;
  std::uniform_real_distribution<double> uniform_;
};

TEST(Gate, FiveBaselinesGiveFewFalseAlarmsAndFewMisses) {
  Simulation simulation(5, 0, false);
  EXPECT_LE(simulation.alarms(1), 1);
  EXPECT_GE(simulation.alarms(1.15), 99);
}

TEST(Gate, RepeatsAlsoOutlastWholeRunsThatWereDisturbed) {
  Simulation simulation(5, 0.02, true);
  EXPECT_LE(simulation.alarms(1), 1);
  EXPECT_GE(simulation.alarms(1.15), 99);
}

TEST(Gate, TwoBaselinesDoNotOvertrustTheNoiseThatTheyShow) {
  Simulation simulation(2, 0, false);
  EXPECT_LT(simulation.alarms(1), 1);
  EXPECT_GE(simulation.alarms(1.15), 90);
}

// Two runs that each vary by 2% cannot meet both aims, so one baseline keeps false alarms rare and misses more.
TEST(Gate, OneBaselineStillGivesFewFalseAlarms) {
  Simulation simulation(1, 0, false);
  EXPECT_LE(simulation.alarms(1), 1);
  EXPECT_GE(simulation.alarms(1.15), 80);
}

}  // namespace
}  // namespace gpubench::testing
