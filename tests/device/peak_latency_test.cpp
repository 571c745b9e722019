#include <gtest/gtest.h>

#include <cmath>

#include "backend/nvidia/driver.hpp"
#include "cards/peaks.hpp"
#include "measure/measure.hpp"
#include "reference/device_tensor.hpp"
#include "suite/suite.hpp"
#include "tests/support/test_device.hpp"

namespace gpubench::testing {
namespace {

DeviceInfo peak_card(int capability, const std::string& name = "") {
  DeviceInfo card{.id = "cuda:0", .name = name, .compute_capability = capability, .sm_count = 1};
  card.capabilities = nvidia::capabilities_of(card);
  return card;
}

Result measured(const Case& benchmark) {
  const auto peak = [](std::string_view unit) { return cards::peak_of(test_backend().device(), unit); };
  return measure::measure(benchmark, test_backend(), {.now = test_platform().now, .peak = peak});
}

// A software driver waits its turn for the processor, which in a short batch fails the audit of the two clocks.
const char* brief_time() { return test_backend().device().software ? "max_time=1" : "max_time=0.05"; }

Job job_for(const Case& benchmark, const DeviceInfo& device) {
  return find_workload(benchmark.workload)->build(benchmark, {.device = device});
}

TEST(PeakTest, CountsItsMultiplyAdds) {
  const DeviceInfo& device = test_backend().device();
  const Result result = measured(suite::load_suite({"peak", "repeats=3", brief_time()}).cases.at(0));
  if (!device.is_gpu() && result.status == Status::skipped) GTEST_SKIP() << result.reason;
  ASSERT_EQ(result.status, Status::ok) << result.reason;
  EXPECT_EQ(result.work.flops, 2.0 * (device.is_gpu() ? device.sm_count : device.threads) * 64 * 32 * 32 * 2 * 3);
}

TEST(PeakTest, InputsAreNeverZeroAndTheLongestLoopStaysExactInFp16) {
  for (const Case& benchmark : suite::load_suite({"peak", "dtype=fp16", "unit=vector,tensor", "seed=0,1,2"}).cases) {
    Job job = job_for(benchmark, peak_card(80));
    const auto loop = std::get<ProductLoop>(job.graph.routines.at(0).ops.at(0));
    job.graph.routines.clear();
    const auto program = test_backend().compile(job.graph, {});
    job.load(*program, [] {});
    reference::DeviceTensor a(job.graph, *program, loop.a), b(job.graph, *program, loop.b);
    for (int pair = 0; pair < 32 * 32; ++pair) {
      double sum = 0, furthest = 0;
      for (int k = 0; k < loop.unit.depth(); ++k) {
        const double product = a(pair / 32, k) * b(pair % 32, k);
        ASSERT_NE(product, 0);
        furthest = std::max(furthest, std::abs(sum += product));
      }
      ASSERT_EQ(std::abs(sum), 1);
      ASSERT_LE(LoopUnit::kStarts + loop.repeats + furthest, 2048);
    }
  }
}

TEST(PeakTest, SaysWhereItCannotReachThePeakAndHoldsVectorLoopsAgainstNoTensorPeak) {
  const auto job = [](const char* unit, int capability, const char* name = "") {
    return job_for(suite::load_suite({"peak", "dtype=int8", unit}).cases.at(0), peak_card(capability, name));
  };
  EXPECT_NE(job("unit=tensor", 90).notes.at(0).text.find("wgmma"), std::string::npos);
  EXPECT_NE(job("unit=tensor", 100).notes.at(0).text.find("tcgen05"), std::string::npos);
  EXPECT_TRUE(job("unit=tensor", 120).notes.empty());
  EXPECT_EQ(job("unit=vector", 70).compute_unit, "int8");
  EXPECT_EQ(job("unit=vector", 86).compute_unit, "");
  EXPECT_ANY_THROW(job("unit=tensor", 75, "NVIDIA GeForce GTX 1660"));
}

TEST(LatencyTest, EveryKindGivesMicrosecondsWhereTheDeviceHasIt) {
  for (const Case& benchmark :
       suite::load_suite({"latency", "kind=launch,graph,h2d,d2h", "wait=true,false", brief_time()}).cases) {
    const Result result = measured(benchmark);
    const bool offered = test_backend().device().is_gpu() || benchmark.params.text("kind") == "launch";
    ASSERT_EQ(result.status, offered ? Status::ok : Status::skipped) << result.id << ": " << result.reason;
    if (!offered) continue;
    EXPECT_DOUBLE_EQ(result.metrics.at(result.headline), result.time->median_s * 1e6);
  }
}

}  // namespace
}  // namespace gpubench::testing
