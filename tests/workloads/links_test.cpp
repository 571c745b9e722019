// The cases that allreduce and p2p become, and their figures.
#include <gtest/gtest.h>

#include "gpubench/errors.hpp"
#include "tests/support/jobs.hpp"

namespace gpubench::testing {
namespace {

std::vector<Case> on_ranks(const std::string& words, std::size_t ranks) {
  const Case benchmark = case_of(words);
  return find_workload(benchmark.workload)->spread(benchmark, {std::vector<DeviceInfo>(ranks, {.id = "cpu"}), true});
}

// If an iteration took a millisecond.
Metrics figures_of(const Case& benchmark) {
  const Job job =
      find_workload(benchmark.workload)->build(benchmark, {.ranks = std::vector<RankInfo>(benchmark.ranks.size())});
  Metrics metrics;
  job.extra_metrics(metrics, {.median_s = 1e-3}, {});
  EXPECT_TRUE(metrics.contains(job.headline));
  return metrics;
}

TEST(AllReduce, BandwidthsAreThoseOfNcclTests) {
  const auto figures = [](std::size_t ranks) { return figures_of(on_ranks("allreduce size=8MB", ranks).at(0)); };
  EXPECT_EQ(figures(1), (Metrics{{"algbw_gbps", 8}, {"latency_us", 1000}}));
  EXPECT_EQ(figures(2).at("busbw_gbps"), 8);
  EXPECT_EQ(figures(8).at("busbw_gbps"), 14);
}

TEST(AllReduce, SizesAreSweptUnlessGivenAndHoldWholeValues) {
  const std::vector<Case> sweep = on_ranks("allreduce gpus=2", 3);
  ASSERT_EQ(sweep.size(), 7U);
  EXPECT_EQ(sweep.back().params.integer("size"), 256 << 20);
  EXPECT_EQ(sweep.back().ranks, (std::vector{0, 1}));
  EXPECT_THROW(case_of("allreduce size=1002"), BadInput);
  EXPECT_NO_THROW(case_of("allreduce size=1002 dtype=fp16"));
}

TEST(P2p, BetweenRanksLatencyIsHalfARoundTrip) {
  const Case pair = on_ranks("p2p kind=latency from=2 to=0", 3).at(0);
  EXPECT_EQ(pair.ranks, (std::vector{2, 0}));
  EXPECT_EQ(figures_of(pair).at("latency_us"), 500);
  EXPECT_THROW(on_ranks("p2p route=host", 2), Unsupported);
}

TEST(P2p, ManyRanksAreThinnedToARingUnlessAnEndIsGiven) {
  EXPECT_EQ(on_ranks("p2p kind=latency", 16).size(), 16U * 15);
  EXPECT_EQ(on_ranks("p2p kind=latency", 17).size(), 17U);
  EXPECT_EQ(on_ranks("p2p kind=latency to=3", 17).size(), 16U);
}

}  // namespace
}  // namespace gpubench::testing
