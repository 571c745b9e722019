#include "burn/burn_log.hpp"

#include <gtest/gtest.h>

#include "tests/support/process.hpp"

namespace gpubench {
namespace {

// A card that does 20 TFLOP/s at its power limit, and 15 once it is hot, after 100 s.
TEST(BurnLog, SetsTheBurstBesideTheSustainedRateAndTimesTheThrottling) {
  BurnLog log(600, 1e12);
  for (int batch = 1; batch <= 2400; ++batch) {
    const double time_s = batch / 4.0;
    const bool hot = time_s >= 100;
    Telemetry sensors{.throttling = {"power_cap"}, .series = {{.temperature_c = hot ? 84 : 60}}};
    if (hot) sensors.throttling.emplace_back("thermal");
    const BurnLog::ProductTime product{hot ? 1 / 15.0 : 1 / 20.0, 0.1};
    log.add(time_s, sensors, batch % 40 < 32 ? std::optional(product) : std::nullopt, 0);
  }
  Result result;
  log.fill(result);
  EXPECT_DOUBLE_EQ(result.metrics.at("burst_tflops"), 20);
  EXPECT_DOUBLE_EQ(result.metrics.at("tflops"), 15);
  EXPECT_DOUBLE_EQ(result.time->median_s, 1 / 15.0);
  EXPECT_EQ(result.metrics.at("throttled_after_s"), 100);
  EXPECT_EQ(result.metrics.at("duration_s"), 600);
  EXPECT_LE(result.telemetry->series.size(), BurnLog::kMaxSeries);
  EXPECT_EQ(result.telemetry->series.back().temperature_c, 84);
  EXPECT_CONTAINS(result.warnings.at(0), "too hot");
}

TEST(BurnLog, HasNoRateUntilAProductHasEnded) {
  BurnLog log(600, 1e12);
  log.add(0.1, Telemetry{.temperature_c = 95, .series = {{.temperature_c = 95}}}, std::nullopt, 0);
  Result result;
  log.fill(result);
  EXPECT_FALSE(result.time);
  EXPECT_TRUE(result.metrics.empty());
}

}  // namespace
}  // namespace gpubench
