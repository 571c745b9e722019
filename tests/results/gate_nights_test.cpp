// The gate over many nights, each of which joins the baselines whatever its verdict.
#include <gtest/gtest.h>

#include <iostream>

#include "gate/gate.hpp"
#include "gate/gate_output.hpp"
#include "gate/lost_cards.hpp"
#include "nights.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

std::string tonight(Nights& nights, double seconds, const gate::GateOptions& options = {}) {
  const results::ResultFile file = nights.next(seconds);
  return gate::format_gate(gate::check_run(file, nights.files, options), file, "table");
}

int failures_in(Nights& nights, int count, double seconds, double growth = 0) {
  int failures = 0;
  for (int night = 0; night < count; ++night) {
    results::ResultFile file = nights.next(seconds * std::pow(1 + growth, night));
    failures += gate::check_run(file, nights.files, {}).passed ? 0 : 1;
    nights.files.push_back(std::move(file));
  }
  return failures;
}

TEST(GateNights, AFasterLevelIsTheOneToJudgeBy) {
  Nights nights;
  nights.add(20, 1.25).add(10, 1);
  EXPECT_CONTAINS(tonight(nights, 1), "PASSED: 4 ok");
  EXPECT_CONTAINS(tonight(nights, 1.25), "FAILED: 1 slower");
}

TEST(GateNights, OneOrTwoFastNightsAreNeitherALevelNorNoise) {
  for (const int lucky : {1, 2}) {
    Nights nights;
    nights.add(10, 1).add(lucky, 0.7);
    EXPECT_EQ(failures_in(nights, 10, 1), 0);
    EXPECT_CONTAINS(tonight(nights, 1.12), "FAILED: 1 slower");
  }
}

TEST(GateNights, ASlowerLevelFailsUntilItIsMendedOrAccepted) {
  for (const int cards : {1, 2}) {
    Nights nights{.noise = 0.015, .cards = cards};
    nights.add(5, 1);
    EXPECT_EQ(failures_in(nights, 150, 1.2), 150);
    EXPECT_CONTAINS(tonight(nights, 1.2), "slower since 2026-01-06");
    EXPECT_CONTAINS(tonight(nights, 1), "PASSED");

    nights.files.back().accepted = {"size=2"};
    EXPECT_CONTAINS(tonight(nights, 1.2), "FAILED: 1 slower");
    nights.files.back().accepted = {"size=1"};
    EXPECT_EQ(failures_in(nights, 1, 1.2), 0);
    EXPECT_EQ(failures_in(nights, 30, 1.45), 30);
  }
}

TEST(GateNights, ASlowerLevelFailsAfterEvenOneBaseline) {
  for (const double seconds : {1.25, 1.14}) {
    Nights nights;
    nights.add(1, 1);
    EXPECT_GE(failures_in(nights, 40, seconds), seconds > 1.2 ? 39 : 37) << seconds;
    EXPECT_CONTAINS(tonight(nights, seconds), "FAILED");
  }
}

TEST(GateNights, AColdCardsFirstRepeatIsNoLevel) {
  Nights nights{.noise = 0.005};
  nights.add(1, 1).add(4, 1.1);
  for (std::size_t run = 0; run < nights.files.size(); ++run)
    nights.files[run].started = fmt::format("{}T03:0{}:00Z", date_of_night(0), run);
  EXPECT_EQ(failures_in(nights, 20, 1.1), 0);
}

// One night of this is within the noise.
TEST(GateNights, ManyNightsShowASmallStep) {
  Nights nights{.noise = 0.02};
  nights.add(30, 1).add(10, 1.08);
  EXPECT_GE(failures_in(nights, 100, 1.08), 94);
}

TEST(GateNights, ACreepFails) {
  for (const double noise : {0.0, 0.01, 0.02}) {
    for (const int steady : {1, 60}) {
      Nights nights{.noise = noise};
      nights.add(steady, 1);
      failures_in(nights, 45, 1, 0.003);
      EXPECT_EQ(failures_in(nights, 45, std::pow(1.003, 45), 0.003), 45) << noise << ' ' << steady;
      EXPECT_CONTAINS(tonight(nights, 1.31), "creeping since");
      nights.files.back().accepted = {".*"};
      EXPECT_LE(failures_in(nights, 20, 1.31), 1);
    }
  }
}

TEST(GateNights, AYearOfSteadyNightsRaisesFewFalseAlarms) {
  int failures = 0;
  for (unsigned year = 0; year < 3; ++year) {
    Nights nights{.noise = 0.02, .random = std::mt19937(year)};
    failures += failures_in(nights.add(5, 1), 334, 1);
  }
  std::cout << failures << " of 1002 nights fail\n";
  EXPECT_LE(failures, 10);
}

TEST(GateNights, NoiseHasACeilingThatFailedNightsDoNotRaise) {
  Nights nights{.noise = 0, .cases = 1};
  for (const double seconds : {1.0, 3.0, 0.5, 2.0, 0.4}) nights.add(1, seconds);
  EXPECT_CONTAINS(tonight(nights, 4), "UNDECIDED: 1 too noisy");
  EXPECT_CONTAINS(tonight(nights, 20, {.threshold_percent = 1000}), "UNDECIDED");
  EXPECT_EQ(failures_in(nights, 20, 20), 20);
}

TEST(GateNights, UndecidedKeepsTheExitStatusOfTooNoisy) {
  const results::ResultFile file = file_of({gemm_result(8, 1.1, 0.2)});
  const std::vector baselines = {file_of({gemm_result(8, 1)})};
  const gate::GateReport report = gate::check_run(file, baselines, {});
  EXPECT_TRUE(report.passed);
  EXPECT_CONTAINS(gate::format_gate(report, file, "json"), R"("outcome": "undecided")");
  EXPECT_FALSE(gate::check_run(file, baselines, {.strict = true}).passed);
}

TEST(GateNights, AcceptingCoversCasesThatAreGoneOrFail) {
  Nights nights;
  nights.add(5, 1).cases = 3;
  EXPECT_EQ(failures_in(nights, 10, 1), 10);
  nights.files.back().accepted = {".*"};
  EXPECT_CONTAINS(tonight(nights, 1), "PASSED: 3 ok");

  results::ResultFile broken = nights.next(1);
  broken.results[0] = without_rate(broken.results[0], Status::failed);
  nights.files.push_back(broken);
  EXPECT_EQ(gate::check_run(broken, nights.files, {}).summary, "FAILED: 1 newly failed, 2 ok");
  nights.files.back().accepted = {".*"};
  EXPECT_EQ(gate::check_run(broken, nights.files, {}).summary, "PASSED: 2 ok, 1 still failed");
  EXPECT_CONTAINS(tonight(nights, 1.3), "FAILED: 1 slower");  // When it is back, its old speed still counts.
}

TEST(GateNights, EachRunnerOfAPoolHasItsOwnLevelAndACardKeepsItsLevelInANewHost) {
  Nights pool;
  for (int night = 0; night < 10; ++night) pool.add(1, 1).add(1, 1.3).files.back().host.cpu = "slow";
  EXPECT_CONTAINS(tonight(pool, 1.15), "FAILED: 1 slower");
  results::ResultFile file = pool.next(1.3);
  file.host.cpu = "slow";
  EXPECT_EQ(gate::check_run(file, pool.files, {}).summary, "PASSED: 4 ok");

  Nights moved;
  moved.add(10, 1);
  for (int night = 0; night < 20; ++night) moved.add(1, 1.3).files.back().host.cpu = "slow";
  const gate::GateReport report = gate::check_run(file, moved.files, {});
  EXPECT_EQ(report.summary, "FAILED: 1 slower, 3 ok");
}

TEST(GateNights, WhatChangedIsThatOfTheNightOfTheStep) {
  Nights nights;
  nights.add(10, 1);
  for (int night = 0; night < 10; ++night) nights.add(1, 1.2).files.back().host.driver = "580.65";
  const gate::GateReport report = gate::check_run(nights.files.back(), nights.files, {});
  EXPECT_EQ(report.changes, std::vector<std::string>{"driver: 550.54 -> 580.65, on 2026-01-11"});
}

TEST(LostCard, FailsIfEveryBaselineOfTheRunnerHadMoreUntilThatIsAccepted) {
  Nights nights{.cards = 2};
  nights.add(5, 1).cards = 1;
  results::ResultFile file = nights.next(1);
  file.devices[0].pci_address = "0000:01:00.0";  // The second has taken the first's index.
  const gate::GateReport report = gate::check_run(file, nights.files, {});
  EXPECT_EQ(report.summary, "FAILED: 1 lost card, 4 ok");
  EXPECT_CONTAINS(gate::format_gate(report, file, "table"), "0000:00:00.0");
  EXPECT_CONTAINS(gate::format_gate(report, file, "junit"), R"(errors="1")");

  gate::record_lost_cards(file, nights.files);
  nights.files.push_back(file);
  EXPECT_CONTAINS(tonight(nights, 1), "FAILED: 1 lost card");
  nights.files.back().accepted = {"gemm"};
  EXPECT_CONTAINS(tonight(nights, 1), "FAILED: 1 lost card");
  nights.files.back().accepted = {".*"};
  EXPECT_CONTAINS(tonight(nights, 1), "PASSED: 4 ok\n");
}

TEST(LostCard, IsOnlyReportedWhereAPoolMakesItUnclear) {
  Nights nights{.cards = 2};
  nights.add(5, 1).cards = 1;
  results::ResultFile file = nights.next(1);
  const auto summary = [&] { return gate::check_run(file, nights.files, {.strict = true}).summary; };
  file.host.cpu = "a new runner";
  EXPECT_EQ(summary(), "PASSED: 1 maybe lost card, 4 ok");
  file.host.cpu = "";
  nights.add(5, 1);
  EXPECT_EQ(summary(), "PASSED: 1 maybe lost card, 4 ok");

  for (results::ResultFile& old : nights.files) old.tags = {old.devices.size() == 2 ? "runner=big" : "runner=small"};
  file.tags = {"runner=small"};
  EXPECT_EQ(summary(), "PASSED: 4 ok");
  file.tags = {"runner=big"};
  EXPECT_EQ(summary(), "FAILED: 1 lost card, 4 ok");
  for (results::ResultFile& old : nights.files) old.tags = file.tags;
  EXPECT_EQ(summary(), "FAILED: 1 lost card, 4 ok") << "however many nights it has been gone";
  nights.files.back().accepted = {".*"};
  EXPECT_EQ(summary(), "PASSED: 4 ok");
}

TEST(LostCard, IsNotOneThatTheUserLeftOut) {
  Nights nights{.cards = 3};
  nights.add(5, 1).cards = 1;
  results::ResultFile file = nights.next(1);
  EXPECT_EQ(gate::check_run(file, nights.files, {}).summary, "FAILED: 2 lost cards, 4 ok");
  file.named_devices = {"cuda:0"};
  EXPECT_EQ(gate::check_run(file, nights.files, {}).summary, "PASSED: 4 ok");
  nights.files.push_back(file);
  EXPECT_CONTAINS(tonight(nights, 1), "FAILED: 2 lost cards");
  file.named_devices = {"cuda:0", "cuda:2"};
  EXPECT_EQ(gate::check_run(file, nights.files, {}).summary, "FAILED: 1 lost card, 4 ok");
}

}  // namespace
}  // namespace gpubench::testing
