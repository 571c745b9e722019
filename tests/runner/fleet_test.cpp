// What runs where.
#include <gtest/gtest.h>

#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "results/user_metric.hpp"
#include "runner/concurrent.hpp"
#include "runner/tasks.hpp"
#include "suite/suite.hpp"

namespace gpubench::testing {
namespace {

using Lines = std::vector<std::string>;

DeviceInfo card(int number, int bus) {
  return {.id = "cuda:" + std::to_string(number), .pci_address = std::to_string(bus)};
}

// Each task as its id and its ranks.
Lines planned(const std::string& entries, const Fleet& fleet, bool concurrent = false, const std::string& filter = "") {
  Lines lines;
  const suite::Suite suite = suite::parse_suite("benchmarks: [" + entries + "]", "s.yaml");
  for (const runner::Task& task : runner::plan_tasks(suite.cases, fleet, concurrent, io::IdFilter(filter))) {
    std::string& line = lines.emplace_back(task.benchmark.id + " on ");
    for (const int rank : task.ranks) line += std::to_string(rank);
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
