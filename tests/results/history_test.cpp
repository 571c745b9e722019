#include "gate/history.hpp"

#include <gtest/gtest.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "gate/history_output.hpp"
#include "io/json.hpp"
#include "nights.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

std::vector<gate::CardHistory> history_of(const Nights& nights, const gate::HistoryOptions& options = {}) {
  std::vector<const results::ResultFile*> files;
  for (const results::ResultFile& file : nights.files) files.insert(files.begin(), &file);
  return gate::history_of(files, options);
}

struct Shape {
  int nights, cases, histories;
};
constexpr Shape kShapes[] = {{20, 1, 1000}, {90, 1, 1000}, {365, 1, 200}, {30, 12, 300}};

Nights seeded_nights(const Shape& shape, int seed) {
  return {.noise = 0.01 + 0.01 * (seed % 11) / 10, .cases = shape.cases, .random = std::mt19937(seed)};
}

TEST(History, ATenPercentStepIsDatedToWithinANight) {
  for (const Shape& shape : kShapes) {
    int dated = 0;
    for (int seed = 0; seed < shape.histories; ++seed) {
      Nights nights = seeded_nights(shape, seed);
      const int step_at = std::uniform_int_distribution(3, shape.nights - 3)(nights.random);
      nights.add(step_at, 1).add(shape.nights - step_at, 1.1);
      const std::vector<gate::CaseHistory::Step> steps = history_of(nights)[0].cases[0].steps;
      dated += steps.size() == 1 && std::abs(static_cast<int>(steps[0].run) - step_at) <= 1 ? 1 : 0;
    }
    std::cout << shape.nights << " nights: " << dated << " of " << shape.histories << " steps dated\n";
    EXPECT_GE(100 * dated, 95 * shape.histories);
  }
}

TEST(History, UnderOneFlatHistoryInAHundredShowsAStep) {
  for (const Shape& shape : kShapes) {
    int wrong = 0;
    for (int seed = 0; seed < shape.histories; ++seed) {
      Nights nights = seeded_nights(shape, seed);
      const std::vector<gate::CardHistory> cards = history_of(nights.add(shape.nights, 1));
      wrong += std::ranges::any_of(cards[0].cases, [](const auto& one) { return !one.steps.empty(); }) ? 1 : 0;
    }
    std::cout << shape.nights << " nights: " << wrong << " of " << shape.histories << " flat histories show a step\n";
    EXPECT_LT(100 * wrong, shape.histories);
  }
}

TEST(History, TellsDriftFromStepsAndIgnoresSpikes) {
  Nights nights;
  nights.add(20, 1).add(1, 1.5).add(20, 1).add(2, 1.3).add(20, 1);
  for (int night = 0; night < 90; ++night) nights.add(1, std::pow(1.003, night) * (night < 50 ? 1 : 0.8));
  nights.add(1, 2);
  const std::vector<gate::CaseHistory> cases = history_of(nights)[0].cases;
  ASSERT_EQ(cases[0].steps.size(), 1U);
  EXPECT_EQ(cases[0].steps[0].run, 113U);
  EXPECT_NEAR(cases[0].steps[0].slowdown_percent, -20, 1.5);
  EXPECT_NEAR(cases[0].drift_percent, 30.6, 3);
  EXPECT_EQ(cases[1].drift_percent, 0);
  EXPECT_TRUE(history_of(nights, {.least_percent = 50})[0].cases[0].steps.empty());
}

TEST(History, FindsEveryStepOfALongSeries) {
  Nights nights{.cases = 1};
  for (int level = 0; level < 20; ++level) nights.add(level % 3 == 0 ? 4 : 200, level % 2 == 0 ? 1 : 1.1);
  EXPECT_EQ(history_of(nights)[0].cases[0].steps.size(), 19U);
}

TEST(History, NamesTheCardTheDateAndWhatChangedInEachFormat) {
  Nights nights{.noise = 0, .cards = 2};
  nights.add(10, 1).add(10, 1.25);
  for (int night = 0; results::ResultFile & file : nights.files) {
    const bool after = night >= 10;
    file.host.driver = after ? "580.65" : "550.54";
    file.build.libraries["cudnn"] = night >= 11 ? "9.10" : "9.8";
    file.label = after ? "new|fans" : "";
    file.commit = fmt::format("c{}", night++);
    file.tags = {"nightly", after ? "torch=2.5" : "torch=2.4"};
    file.results[4].telemetry = Telemetry{.sm_clock_mhz = after ? 1200 : 1500, .power_limit_w = after ? 150 : 250};
  }
  nights.files[3].results[4] = without_rate(nights.files[3].results[4], Status::failed);
  nights.files[3].results[4].device = "cuda:1";
  const std::vector<gate::CardHistory> cards = history_of(nights);
  const io::Json cases = io::parse_json(gate::format_history(cards, "json"))["cases"];
  ASSERT_EQ(cases.size(), 8U);
  EXPECT_EQ(io::json_line(cases[0]["steps"]), "[]");
  EXPECT_EQ(io::json_line({cases[4]["id"], cases[4]["device"], cases[4]["drift_percent"], cases[4]["runs"]}),
            R"(["gemm/size=1","cuda:1",0,19])");
  const io::Json& step = cases[4]["steps"].at(0);
  EXPECT_EQ(step["started"].get<std::string>(), "2026-01-11T03:00:00Z");
  EXPECT_NEAR(step["slowdown_percent"].get<double>(), 25, 1e-6);
  EXPECT_EQ(step["changes"].get<std::vector<std::string>>(),
            (std::vector<std::string>{"driver: 550.54 -> 580.65", "power limit in W: 250 -> 150", "commit: c9 -> c10",
                                      "tags: torch=2.4 -> torch=2.5", "label: none -> new|fans",
                                      "cudnn: 9.8 -> 9.10 (a run later)", "clock in MHz: 1500 -> 1200"}));
  EXPECT_CONTAINS(gate::format_history(cards, "table"),
                  "1 step, 0 drifts: 4 cases on 2 devices, 20 runs from 2026-01-01 to 2026-01-20\n");
  EXPECT_CONTAINS(gate::format_history(cards, "markdown"), R"(new\|fans)");
  EXPECT_CONTAINS(gate::format_history(cards, "csv"), "gemm/size=1,cuda:1,Tesla P40,19,0,2026-01-11T03:00:00Z,2");
}

TEST(History, KeepsTheRunnersOfAPoolApart) {
  Nights nights;
  for (int week = 0; week < 4; ++week) {
    nights.add(7, 1);
    for (int night = 0; night < 7; ++night) nights.add(1, 1.3).files.back().host.cores = 4;
  }
  EXPECT_CONTAINS(gate::format_history(history_of(nights), "table"), "No step or drift: 4 cases on 2 devices");
}

}  // namespace
}  // namespace gpubench::testing
