#include "devices/monitor.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include "backend/nvidia/nvml.hpp"
#include "backend/nvidia/sensors.hpp"

namespace gpubench::devices {
namespace {

using Counter = unsigned long long;
using Device = nvmlDevice_t;
using nvidia::Nvml;
using Names = std::vector<std::string>;

// A driver with one card, which has only the calls that a test leaves in `symbols`.
struct FakeNvml {
  std::atomic<unsigned> celsius = 60;
  unsigned slowdown_c = 92, processes = 1;
  Counter millijoules = 5000, clock_events = nvmlClocksEventReasonSwPowerCap;
  nvmlReturn_t status = NVML_SUCCESS;
  double now_s = 100;
  int users = 0;
  std::map<std::string, void*> symbols;
};
FakeNvml* driver = nullptr;

template <class T>
nvmlReturn_t give(T* out, T value) {
  *out = value;
  return driver->status;
}

class MonitorTest : public ::testing::Test {
 protected:
  MonitorTest() {
    driver = &driver_;
    offer(
        "nvmlInit_v2", +[] { return ++driver->users, driver->status; });
    offer(
        "nvmlShutdown", +[] { return --driver->users, 0; });
    offer(
        "nvmlSystemGetDriverVersion", +[](char* text, unsigned size) { return std::strncpy(text, "580.65", size), 0; });
    offer(
        "nvmlDeviceGetHandleByPciBusId_v2", +[](const char* id, Device*) { return std::strcmp(id, "0000:41:00.0"); });
    offer(
        "nvmlDeviceGetClockInfo", +[](Device, unsigned type, unsigned* out) { return give(out, 1000 * type); });
    offer(
        "nvmlDeviceGetTemperature", +[](Device, unsigned, unsigned* out) { return give(out, driver->celsius.load()); });
    offer(
        "nvmlDeviceGetTemperatureThreshold",
        +[](Device, unsigned, unsigned* out) { return give(out, driver->slowdown_c); });
    offer(
        "nvmlDeviceGetPowerUsage", +[](Device, unsigned* out) { return give(out, 150000U); });
    offer(
        "nvmlDeviceGetTotalEnergyConsumption", +[](Device, Counter* out) { return give(out, driver->millijoules); });
    offer(
        "nvmlDeviceGetCurrentClocksThrottleReasons",
        +[](Device, Counter* out) { return give(out, driver->clock_events); });
    offer(
        "nvmlDeviceGetComputeRunningProcesses_v2",
        +[](Device, unsigned* count, nvmlProcessInfo_t*) { return give(count, driver->processes); });
  }

  template <class Function>
  void offer(const char* name, Function* function) {
    driver_.symbols[name] = reinterpret_cast<void*>(function);
  }
  static Platform platform() {
    return {.open_library = [](const std::string& soname) -> std::optional<SharedLibrary> {
      if (soname != "libnvidia-ml.so.1" || driver->symbols.empty()) return std::nullopt;
      return SharedLibrary{
          soname, [](const char* name) { return driver->symbols.contains(name) ? driver->symbols.at(name) : nullptr; }};
    }};
  }
  static std::shared_ptr<Sensors> card() { return nvidia::open_sensors(platform(), "0000:41:00.0"); }
  // Its thread takes no reading of its own.
  static devices::Monitor monitor(std::optional<double> max_c = {}) {
    return {card(), [] { return driver->now_s; }, {.max_temperature_c = max_c, .period = std::chrono::hours(1)}};
  }

  FakeNvml driver_;
};

TEST_F(MonitorTest, MatchesCardsByAddressAndKeepsTheLibraryStarted) {
  EXPECT_EQ(Nvml(platform()).driver_version(), "580.65");
  EXPECT_FALSE(Nvml(platform()).card("0000:01:00.0"));
  EXPECT_EQ(driver_.users, 0);
  const auto kept = card();
  EXPECT_EQ(driver_.users, 1);
  EXPECT_FALSE(kept->lost());
  driver_.status = NVML_ERROR_GPU_IS_LOST;
  EXPECT_TRUE(kept->lost());
  EXPECT_FALSE(kept->sm_clock_mhz());
}

TEST_F(MonitorTest, KnowsNothingWithoutAWorkingLibrary) {
  driver_.status = NVML_ERROR_LIB_RM_VERSION_MISMATCH;
  const Nvml mismatched(platform());
  EXPECT_EQ(mismatched.start_status(), NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  EXPECT_EQ(mismatched.driver_version(), "");
  EXPECT_FALSE(mismatched.card("0000:41:00.0"));
  driver_.symbols.clear();
  EXPECT_FALSE(Nvml(platform()).start_status());
}

TEST_F(MonitorTest, RecordsWhatAnOldDriverOffers) {
  devices::Monitor watcher = monitor();
  EXPECT_FALSE(watcher.stop());
  watcher.start();
  driver_.now_s += 20;
  driver_.millijoules += 5'000'000;
  driver_.celsius = 71;
  driver_.processes = 3;
  const Telemetry telemetry = watcher.stop().value();
  EXPECT_EQ(telemetry.sm_clock_mhz, 1000);
  EXPECT_EQ(telemetry.memory_clock_mhz, 2000);
  EXPECT_EQ(telemetry.power_w, 250);
  EXPECT_EQ(telemetry.temperature_c, 71);
  EXPECT_EQ(telemetry.other_processes, 2);
  EXPECT_EQ(telemetry.throttling, std::vector<Throttle>{Throttle::power_cap});
  EXPECT_FALSE(telemetry.power_limit_w);
  EXPECT_FALSE(telemetry.pcie_width);
  ASSERT_EQ(telemetry.series.size(), 2U);
  EXPECT_EQ(telemetry.series[1].time_s, 20);
}

TEST_F(MonitorTest, DistrustsAShortEnergySpanAndAHiddenProcessList) {
  driver_.processes = 0;
  devices::Monitor watcher = monitor();
  watcher.start();
  driver_.now_s += 1.01;
  driver_.millijoules += 11 * 15'000;  // Eleven steps of a tenth of a second can fall within that.
  const Telemetry telemetry = watcher.stop().value();
  EXPECT_EQ(telemetry.power_w, 150);
  EXPECT_FALSE(telemetry.other_processes);
}

TEST_F(MonitorTest, ACardWithoutSensorsGivesNoTelemetry) {
  devices::Monitor watcher = monitor();
  driver_.status = NVML_ERROR_FUNCTION_NOT_FOUND;
  watcher.start();
  EXPECT_FALSE(watcher.stop());
}

TEST_F(MonitorTest, TheLimitIsTheSlowdownPointUnlessChosen) {
  driver_.celsius = 91;
  EXPECT_FALSE(monitor().overheated());
  EXPECT_TRUE(monitor(80).overheated());
  driver_.celsius = 92;
  EXPECT_TRUE(monitor().overheated());
  EXPECT_FALSE(monitor(95).overheated());
}

TEST_F(MonitorTest, ACardThatNamesNoSlowdownPointIsStillGuarded) {
  driver_.slowdown_c = 4;  // A margin, not a temperature.
  driver_.celsius = 94;
  EXPECT_FALSE(monitor().overheated());
  driver_.celsius = 95;
  EXPECT_TRUE(monitor().overheated());
}

// An H100: T.Limit reaches 0 at 87 C, and the slowdown is at a T.Limit of -2.
TEST_F(MonitorTest, FromAdaOnTheSlowdownPointAndThePowerComeFromFieldValues) {
  driver_.symbols.erase("nvmlDeviceGetTemperatureThreshold");
  offer(
      "nvmlDeviceGetMarginTemperature", +[](Device, nvmlMarginTemperature_t* out) {
        return give(&out->marginTemperature, 87 - static_cast<int>(driver->celsius));
      });
  offer(
      "nvmlDeviceGetFieldValues", +[](Device, int, nvmlFieldValue_t* out) {
        const bool power = out->fieldId == NVML_FI_DEV_POWER_INSTANT;
        out->valueType = power ? NVML_VALUE_TYPE_UNSIGNED_INT : NVML_VALUE_TYPE_SIGNED_INT;
        out->nvmlReturn = NVML_SUCCESS;
        return give(&out->value.siVal, power ? 690'000 : -2);
      });
  EXPECT_EQ(card()->power_w(), 690);
  EXPECT_EQ(card()->slowdown_temperature_c(), 89);
  driver_.celsius = 88;
  EXPECT_FALSE(monitor().overheated());
  driver_.celsius = 89;
  EXPECT_TRUE(monitor().overheated());
}

TEST_F(MonitorTest, SeesHeatBetweenRecordingsAndRemembersIt) {
  const devices::Monitor watcher(card(), [] { return 0.0; }, {.period = std::chrono::milliseconds(1)});
  EXPECT_EQ(watcher.overheating_report(), "");
  driver_.celsius = 97;
  for (int wait = 0; wait < 60'000 && !watcher.overheated(); ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  driver_.celsius = 50;
  EXPECT_NE(watcher.overheating_report().find("reached 97 C and the limit (--max-temp) is 92 C"), std::string::npos);
}

TEST_F(MonitorTest, NamesOnlyThrottlingThatCostsWork) {
  const auto throttling_after = [&](const std::vector<Counter>& events) {
    TelemetryLog log(8);
    for (const Counter bits : events) {
      driver_.clock_events = bits;
      log.add({.throttling = card()->throttling()});
    }
    return log.summary().throttling;
  };
  EXPECT_EQ(throttling_after({0x8, 0, 0x8, 0x2}), std::vector<Throttle>{});
  EXPECT_EQ(throttling_after({0x21}), std::vector<Throttle>{});
  EXPECT_EQ(throttling_after({0, 0x8, 0x8}), std::vector<Throttle>{Throttle::hardware_slowdown});
  EXPECT_EQ(throttling_after({0x48, 0x48}), std::vector<Throttle>{Throttle::thermal});
  EXPECT_EQ(throttling_after({0x88, 0x88, 0x24}),
            (std::vector<Throttle>{Throttle::power_cap, Throttle::thermal, Throttle::power_brake}));
}

TEST(TelemetryLog, ThinsTheSeriesEvenlyAndKeepsItsEndsAndExtremes) {
  for (const std::size_t most : {8U, 9U}) {
    TelemetryLog log(most);
    for (int i = 0; i < 300; ++i) {
      log.add({.sensors = {.time_s = 1.0 * i, .power_w = i, .temperature_c = i == 1 ? 99 : 50},
               .pcie_generation = 4 - i % 4});
      const Telemetry summary = log.summary();
      const std::vector<SensorReading>& series = summary.series;
      ASSERT_LE(series.size(), most);
      ASSERT_GE(series.size(), std::min<std::size_t>(i + 1, most / 2));
      ASSERT_EQ(series.back().time_s, i);
      for (std::size_t at = 0; at + 1 < series.size(); ++at) ASSERT_EQ(series[at].time_s, at * series[1].time_s);
      ASSERT_EQ(summary.power_w, i / 2.0);
      ASSERT_EQ(summary.temperature_c, i > 0 ? 99 : 50);
      ASSERT_EQ(summary.pcie_generation, 4);
    }
  }
}

}  // namespace
}  // namespace gpubench::devices
