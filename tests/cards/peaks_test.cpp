#include "cards/peaks.hpp"

#include <gtest/gtest.h>

#include "measure/rates.hpp"
#include "tests/support/table_devices.hpp"

namespace gpubench::testing {
namespace {

TEST(Identify, FindsEveryRunnableRowFromWhatItsDriverReports) {
  for (const cards::Card& row : cards::builtin_cards().cards) {
    if (row.spec_only) continue;
    EXPECT_EQ(cards::identify_card(device_of(row.id)), row.id);
  }
}

TEST(Identify, IgnoresTheLeadingVendor) {
  DeviceInfo device = device_of("rtx-3090");
  device.name = "GeForce RTX 3090";
  EXPECT_EQ(cards::identify_card(device), "rtx-3090");
}

TEST(Identify, DoesNotTrustANameAlone) {
  DeviceInfo fewer_sms = device_of("rtx-3090");
  fewer_sms.sm_count = 28;
  EXPECT_EQ(cards::identify_card(fewer_sms), "");
  DeviceInfo less_memory = device_of("rtx-3090");
  less_memory.memory_bytes /= 2;
  EXPECT_EQ(cards::identify_card(less_memory), "");
}

TEST(Peaks, ReferToTheUnitThatDoesTheWork) {
  const struct {
    const char *card, *asked, *unit;
    double rated;
  } cases[] = {
      {"tesla-p40", "fp16", "fp32", 11.76},           {"tesla-p100-pcie-16gb", "fp16_acc16", "fp16_acc16", 19.05},
      {"tesla-m40-24gb", "fp16_acc16", "fp32", 6.83}, {"a100-sxm4-40gb", "fp64", "fp64_tensor", 19.5},
      {"a100-sxm4-40gb", "fp64_fma", "fp64", 9.7},    {"rtx-3090", "fp16", "fp16", 71},
      {"rtx-3090", "fp16_acc16", "fp16_acc16", 142},  {"rtx-3090", "memory", "memory", 936.2}};
  for (const auto& expected : cases) {
    const Peak peak = cards::peak_of(device_of(expected.card), expected.asked).value();
    EXPECT_EQ(peak.unit, expected.unit) << expected.card;
    EXPECT_DOUBLE_EQ(peak.rated, expected.rated) << expected.card;
  }
  EXPECT_FALSE(cards::peak_of(device_of("rtx-3090"), "fp8"));
  EXPECT_FALSE(cards::peak_of(device_of("rtx-3090"), ""));
}

TEST(Peaks, NoPublishedResultBreaksACertainCeiling) {
  for (const cards::Published& row : cards::builtin_cards().published) {
    const bool memory = row.metric == "memory_bandwidth";
    if (card(row.card).spec_only || (!memory && row.unit != "TFLOP/s")) continue;
    DeviceInfo device = device_of(row.card);
    device.max_clock_mhz = 0;
    const Peak peak = cards::peak_of(device, memory ? "memory" : row.condition("dtype")).value();
    EXPECT_TRUE(!peak.certain || row.value < 1.05 * peak.ceiling) << row.card << " " << row.metric;
  }
}

TEST(Peaks, AGeForceCeilingIsCertainOnlyAtTheDriversHighestClock) {
  DeviceInfo device = device_of("rtx-2080-ti");
  device.max_clock_mhz = 0;
  EXPECT_FALSE(cards::peak_of(device, "fp32")->certain);
  device.max_clock_mhz = 2100;
  EXPECT_TRUE(cards::peak_of(device, "fp32")->certain);
  EXPECT_GT(cards::peak_of(device, "fp32")->ceiling, 68 * 128 * 2100e-6);
  EXPECT_DOUBLE_EQ(cards::peak_of(device, "fp32")->rated, 13.45);
}

TEST(Peaks, ABoostingCardIsNeitherClampedNorFailed) {
  DeviceInfo device = device_of("rtx-2080-ti");
  device.max_clock_mhz = 2100;
  const auto percent_at = [&](double tflops) {
    Result result;
    measure::add_rates(result, {.work = {.flops = tflops * 1e12}}, {.median_s = 1},
                       {.compute = cards::peak_of(device, "fp32")});
    EXPECT_TRUE(result.warnings.empty());
    return result.metrics.at("percent_of_peak");
  };
  EXPECT_NEAR(percent_at(15.9), 118, 0.5);
  EXPECT_ANY_THROW(percent_at(25));  // Its highest clock gives 18.3, before any overclocking.
}

TEST(Peaks, DoubtfulRatesOnlyWarn) {
  EXPECT_FALSE(cards::peak_of(device_of("rtx-4090"), "fp8")->certain);
  EXPECT_FALSE(cards::peak_of(device_of("tesla-p40"), "int8")->certain);
  EXPECT_FALSE(cards::peak_of(device_of("tesla-t40"), "memory")->certain);
  EXPECT_FALSE(cards::peak_of(device_of("rtx-3060-12gb"), "fp16")->certain);
  EXPECT_TRUE(cards::peak_of(device_of("h100-sxm5-80gb"), "fp16")->certain);
}

TEST(Peaks, AnUnknownCardHasThoseOfItsOwnSmsAndBus) {
  DeviceInfo device{.id = "cuda:0",
                    .name = "Prototype",
                    .compute_capability = 80,
                    .sm_count = 108,
                    .clock_mhz = 1410,
                    .max_clock_mhz = 1410,
                    .memory_clock_mhz = 1215,
                    .bus_width_bits = 5120};
  EXPECT_NEAR(cards::peak_of(device, "fp32")->rated, 19.49, 0.01);
  EXPECT_NEAR(cards::peak_of(device, "memory")->rated, 1555.2, 0.01);
  EXPECT_TRUE(cards::peak_of(device, "fp32")->certain && cards::peak_of(device, "memory")->certain);
  device.compute_capability = 199;
  EXPECT_FALSE(cards::peak_of(device, "fp32"));
  EXPECT_FALSE(cards::peak_of(DeviceInfo{.id = "cpu"}, "fp32"));
}

TEST(Peaks, AMigSliceNeverGetsTheWholeCards) {
  DeviceInfo slice = device_of("a100-sxm4-40gb");
  slice.mig = true;
  slice.sm_count = 14;
  EXPECT_EQ(cards::identify_card(slice), "");
  EXPECT_NEAR(cards::peak_of(slice, "fp16")->rated, 312.0 * 14 / 108, 0.1);
  EXPECT_FALSE(cards::peak_of(slice, "memory"));
}

}  // namespace
}  // namespace gpubench::testing
