// What runs where, and how those that run together are kept track of.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "io/text.hpp"
#include "results/teams.hpp"
#include "results/user_metric.hpp"
#include "runner/concurrent.hpp"
#include "runner/placement.hpp"
#include "runner/tasks.hpp"
#include "runner/watchdog.hpp"
#include "suite/suite.hpp"
#include "tests/support/process.hpp"

namespace gpubench::testing {
namespace {

using Lines = std::vector<std::string>;

DeviceInfo card(int number, int bus) {
  return {.id = "cuda:" + std::to_string(number), .pci_address = std::to_string(bus)};
}

// Each task as its id and its places.
Lines planned(const std::string& entries, const Fleet& fleet, bool concurrent = false, const std::string& filter = "") {
  Lines lines;
  const suite::Suite suite = suite::parse_suite("benchmarks: [" + entries + "]", "s.yaml");
  for (const runner::Task& task : runner::plan_tasks(suite.cases, fleet, concurrent, io::IdFilter(filter))) {
    std::string& line = lines.emplace_back(task.benchmark.id + " on ");
    for (const int place : task.places) line += std::to_string(place);
    if (!task.why_not.empty()) line += ": " + task.why_not;
  }
  return lines;
}

TEST(Tasks, AreSpreadRenamedAndThenFiltered) {
  const Fleet two{{card(0, 1), card(1, 2)}};
  const std::string suite =
      "{workload: gemm, size: 8, dtype: fp32, floor: 1}, {workload: allreduce, size: 1KiB},"
      "{workload: allreduce, size: 1KiB, gpus: [1, 2, 3]}";
  const std::string gemm = "gemm/m=8,n=8,k=8,dtype=fp32";
  const std::string sum = "allreduce/size=1KiB,dtype=fp32,gpus=";
  EXPECT_EQ(planned(suite, two, true),
            (Lines{gemm + " on 0", sum + "2 on 01", sum + "1 on 0", sum + "3 on 0: needs 3 cards and has 2",
                   gemm + " on 1", gemm + ",concurrent=true on 01"}));
  EXPECT_EQ(planned(suite, two, true, "concurrent"),
            (Lines{gemm + " on 0", gemm + " on 1", gemm + ",concurrent=true on 01"}));
  EXPECT_EQ(planned(suite, {two.devices, true}, false, "(gpus|ranks)=2"),
            (Lines{gemm + ",ranks=2 on 01", sum + "2 on 01"}));
  EXPECT_THROW(planned(suite, two, false, "ranks"), std::runtime_error);
  EXPECT_THROW(planned("{workload: p2p}", {std::vector(5001, card(0, 1)), true}), BadInput);
}

// The ranks' names, or the error.
std::string placed(const std::vector<runner::RankView>& views) {
  try {
    Lines names;
    for (const DeviceInfo& device : runner::place_ranks(views)) names.push_back(results::rank_name(device));
    return io::joined(names);
  } catch (const UnusableDevice& error) {
    return error.what();
  }
}

runner::RankView seeing(std::vector<DeviceInfo> devices, int first_on_host = 0) {
  return {.first_on_host = first_on_host, .devices = std::move(devices)};
}

TEST(Placement, EachRankTakesACardOfItsOwn) {
  const std::vector<DeviceInfo> both = {card(0, 1), card(1, 2)};
  EXPECT_EQ(
      placed({seeing(both), seeing(both, 1), seeing(both), seeing(both, 1)}),
      "rank 0 (cuda:0 on host 0), rank 1 (cuda:0 on host 1), rank 2 (cuda:1 on host 0), rank 3 (cuda:1 on host 1)");
  EXPECT_EQ(placed({seeing({card(0, 1)}), seeing({card(0, 2)})}),
            "rank 0 (cuda:0 on host 0), rank 1 (cuda:0 on host 0)");
  EXPECT_CONTAINS(placed({seeing(both), seeing(both), seeing(both)}), "rank 2: 3 ranks of its host have only 2 cards");
  EXPECT_CONTAINS(placed({seeing(both), seeing({card(0, 1)})}), "ranks 0 and 1 would both take the card");
  EXPECT_CONTAINS(placed({seeing(both), seeing({{.id = "cpu"}}, 1)}),
                  "rank 0 would run on a GPU and rank 1 on the CPU");
  EXPECT_EQ(placed({seeing(both), {.problem = "no driver"}}), "rank 1: no driver");
  EXPECT_CONTAINS(placed({seeing(both), {.build = "9", .devices = both}}), "rank 1 runs gpubench 9");
}

TEST(Placement, RanksOnTheSameProcessorsDivideThem) {
  const auto threads = [](const std::vector<runner::RankView>& views) { return place_ranks(views).front().threads; };
  const runner::RankView free{.devices = {{.id = "cpu", .threads = 8}}, .processors = "0-7"};
  runner::RankView bound = free, limited = free, told = free;
  bound.processors = "8-15";
  limited.cpu_quota = 6;
  told.threads_given = true;
  EXPECT_EQ(threads({free, free, free}), 2);
  EXPECT_EQ(threads({free, bound}), 8);
  EXPECT_EQ(threads({limited, bound}), 3);
  EXPECT_EQ(threads({told, told}), 8);
  EXPECT_EQ(threads(std::vector(9, free)), 1);
}

TEST(Watchdog, BlamesThoseThatOthersWaitFor) {
  runner::Watchdog seats({"a", "b", "c"}, 0);
  for (const std::size_t seat : {0U, 1U, 2U}) seats.hear(seat, {{"stage", "checking a link"}});
  EXPECT_EQ(seats.team_fault(), "a, b and c, while checking a link: no progress for 0 s (timeout)");
  seats[0].waiting = seats[2].waiting = true;
  EXPECT_EQ(seats.team_fault(), "b, while checking a link: no progress for 0 s (timeout)");
  EXPECT_EQ(seats.silence_of(0), "");
  EXPECT_NE(seats.silence_of(1), "");
}

TEST(Watchdog, OneMemberAtWorkKeepsTheTeamAlive) {
  runner::Watchdog seats({"a", "b"}, 1000);
  seats[0].heard_s = -2000;
  EXPECT_EQ(seats.team_fault(), "");
  seats[1].heard_s = -2000;
  EXPECT_NE(seats.team_fault(), "");
}

TEST(Concurrent, AllStartTogetherAndWorkUntilTheLastHasItsSamples) {
  runner::CommonStart start(3);
  start.ready(0);
  start.sampled(1);  // It was skipped.
  EXPECT_TRUE(start.release().empty());
  start.ready(2);
  EXPECT_EQ(start.release(), (std::vector<std::size_t>{0, 2}));
  start.sampled(0);
  EXPECT_TRUE(start.any_sampling());
  start.sampled(2);
  EXPECT_FALSE(start.any_sampling());
  start.ready(2);
  EXPECT_EQ(start.release(), std::vector<std::size_t>{2});
  EXPECT_TRUE(start.restarted(2) && !start.restarted(0));
}

TEST(Concurrent, RatesAddUpAndTimesDoNot) {
  const auto first_of = [](const std::string& headline) {
    const auto result = [&](const char* id, const char* device, double figure) {
      return Result{.id = id,
                    .device = device,
                    .status = Status::ok,
                    .headline = results::metric_from_key(headline),
                    .metrics = {{headline, figure}}};
    };
    std::vector results = {result("both", "a", 4), result("both", "b", 3)};
    runner::compare_with_alone(results, "one", {result("one", "a", 5), result("one", "b", 9), result("other", "a", 7)});
    return results[0].metrics;
  };
  EXPECT_EQ(first_of("gbps"), (Metrics{{"gbps", 4}, {"alone_gbps", 5}, {"total_gbps", 7}, {"percent_of_alone", 80}}));
  EXPECT_EQ(first_of("latency_us"), (Metrics{{"latency_us", 4}, {"alone_latency_us", 5}, {"percent_of_alone", 125}}));
}

}  // namespace
}  // namespace gpubench::testing
