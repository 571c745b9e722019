#include "burn/burn_log.hpp"

#include <gtest/gtest.h>

#include "burn/burn_output.hpp"
#include "tests/support/process.hpp"

namespace gpubench {
namespace {

// A card that does 20 TFLOP/s at its power limit, and 15 once it is hot, after 100 s.
TEST(BurnLog, SetsTheBurstBesideTheSustainedRateAndTimesTheThrottling) {
  burn::BurnLog log(600, 1e12);
  for (int batch = 1; batch <= 2400; ++batch) {
    const double time_s = batch / 4.0;
    const bool hot = time_s >= 100;
    Telemetry sensors{.throttling = {Throttle::power_cap}, .series = {{.temperature_c = hot ? 84 : 60}}};
    if (hot) sensors.throttling.push_back(Throttle::thermal);
    const burn::BurnLog::ProductTime product{hot ? 1 / 15.0 : 1 / 20.0, 0.1};
    log.add(time_s, sensors, batch % 40 < 32 ? std::optional(product) : std::nullopt, 0);
  }
  Result result;
  log.fill(result);
  EXPECT_DOUBLE_EQ(result.metrics.at("burst_tflops"), 20);
  EXPECT_DOUBLE_EQ(result.metrics.at("tflops"), 15);
  EXPECT_DOUBLE_EQ(result.time->median_s, 1 / 15.0);
  EXPECT_EQ(result.metrics.at("throttled_after_s"), 100);
  EXPECT_EQ(result.metrics.at("duration_s"), 600);
  EXPECT_LE(result.telemetry->series.size(), burn::BurnLog::kMaxSeries);
  EXPECT_EQ(result.telemetry->series.back().temperature_c, 84);
  EXPECT_CONTAINS(result.warnings.at(0).text, "too hot");
}

TEST(BurnLog, GivesEachRateWithItsDurationClockAndPower) {
  burn::BurnLog log(100, 1e12);
  for (int time_s = 1; time_s <= 100; ++time_s) {
    const bool cool = time_s <= 10;
    const Telemetry sensors{.series = {{.sm_clock_mhz = cool ? 1980 : 1612, .power_w = cool ? 500 : 700}}};
    log.add(time_s, sensors, {{cool ? 1 / 842.0 : 1 / 722.0, 0.1}}, 0);
  }
  results::ResultFile file{.devices = {{.id = "cuda:0"}}};
  Result& result = file.results.emplace_back(Result{.status = Status::ok, .metrics = {{"memory_tested_bytes", 1}}});
  result.params.set("dtype", std::string("bf16"));
  result.params.set("size", std::int64_t{8192});
  log.fill(result);
  const std::string text = burn::format_burn(file, "table");
  EXPECT_CONTAINS(text, "burst: 842 TFLOP/s for 2.00 s at 1980 MHz and 500 W");
  EXPECT_CONTAINS(text, "sustained: 722 TFLOP/s for 50.0 s at 1612 MHz and 700 W");
  EXPECT_DOUBLE_EQ(result.metrics.at(result.headline), 722);
}

TEST(BurnLog, CountsErrorsPast32Bits) {
  burn::BurnLog log(600, 1e12);
  log.add(1, std::nullopt, {{1, 1}}, 5'000'000'000);
  results::ResultFile file{.devices = {{.id = "cpu"}},
                           .results = {{.id = "burn", .device = "cpu", .status = Status::failed}}};
  log.fill(file.results[0]);
  EXPECT_CONTAINS(burn::format_burn(results::parse_result_file(results::to_json_text(file), "burn.json"), "table"),
                  "5000000000");
}

TEST(BurnLog, HasNoRateUntilAProductHasEnded) {
  burn::BurnLog log(600, 1e12);
  log.add(0.1, Telemetry{.temperature_c = 95, .series = {{.temperature_c = 95}}}, std::nullopt, 0);
  Result result;
  log.fill(result);
  EXPECT_FALSE(result.time);
  EXPECT_TRUE(result.metrics.empty());
}

}  // namespace
}  // namespace gpubench
