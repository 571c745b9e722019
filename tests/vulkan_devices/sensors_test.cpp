// The sensors of amdgpu, i915 and xe, on the trees of tests/data/sysfs.
#include <chrono>

#include "devices/registry.hpp"
#include "devices/topology.hpp"
#include "doctor/facts.hpp"
#include "results/wording.hpp"
#include "tests/vulkan_devices/machines.hpp"

namespace gpubench::testing {
namespace {

std::shared_ptr<Sensors> sensors_of(const Listed& listed, const StoredMachine& machine) {
  return devices::open_sensors(machine.platform(), described(listed, machine));
}

// It reads only when it is asked to.
devices::Monitor monitor_of(const Listed& listed, const StoredMachine& machine) {
  return {sensors_of(listed, machine), machine.platform().now, {.period = std::chrono::hours(1)}};
}

TEST(SysfsSensors, Amdgpu) {
  const StoredMachine machine{"amdgpu"};
  const std::shared_ptr<Sensors> card = sensors_of(kMi50, machine);
  EXPECT_EQ(card->sm_clock_mhz(), 1725);
  EXPECT_EQ(card->memory_clock_mhz(), 1000);
  EXPECT_EQ(card->power_w(), 222);
  EXPECT_EQ(card->power_limit_w(), 225);
  EXPECT_EQ(card->temperature_c(), 62);
  EXPECT_EQ(card->slowdown_temperature_c(), 74) << "the junction has 12 C left";
  EXPECT_TRUE(card->throttling().value().power_cap);
  EXPECT_FALSE(card->throttling().value().thermal);
  EXPECT_EQ(card->uncorrected_ecc_errors(), 0);
  EXPECT_EQ(card->health().integer("ecc_corrected"), 2);
  EXPECT_EQ(card->health().integer("pcie_replays"), 3);
  EXPECT_EQ(card->settings().integer("memory_used_percent"), 10);
  EXPECT_EQ(card->settings().number("default_power_limit_w"), 225);
}

TEST(SysfsSensors, TheLinkIsThatOfTheCardsTopmostBridge) {
  const StoredMachine machine{"amdgpu", "i915", "xe"};
  for (const auto& [listed, generation, lanes] : {std::tuple(kMi50, 3, 8), {kA770, 4, 16}, {kB580, 4, 4}}) {
    const DeviceInfo device = described(listed);
    EXPECT_EQ(sensors_of(listed, machine)->pcie_generation(), generation) << listed.name;
    EXPECT_EQ(sensors_of(listed, machine)->pcie_width(), lanes) << listed.name;
    EXPECT_EQ(devices::read_topology(machine.platform(), {device}).cards.at(0).pcie_width, lanes) << listed.name;
    EXPECT_EQ(doctor::bus_facts(machine.platform(), device).integer("slot_pcie_width"), lanes) << listed.name;
  }
  EXPECT_EQ(sensors_of(kMi50, machine)->settings().integer("card_pcie_generation"), 4);
  EXPECT_EQ(sensors_of(kMi50, machine)->settings().integer("max_pcie_generation"), 3);
  machine.set(kMi50Address, "../vendor", "0x10b5");
  EXPECT_EQ(sensors_of(kMi50, machine)->pcie_width(), 16) << "another maker's switch is not the card's";
}

TEST(SysfsSensors, I915GivesPowerFromItsEnergyCounter) {
  StoredMachine machine{"i915"};
  const std::shared_ptr<Sensors> card = sensors_of(kA770, machine);
  EXPECT_EQ(card->sm_clock_mhz(), 2400);
  EXPECT_EQ(card->temperature_c(), 71);
  EXPECT_EQ(card->power_limit_w(), 190);
  EXPECT_EQ(card->energy_j(), 5000);
  EXPECT_TRUE(card->throttling().value().power_cap);
  EXPECT_FALSE(card->slowdown_temperature_c());
  EXPECT_FALSE(card->uncorrected_ecc_errors());
  EXPECT_FALSE(card->power_w());
  machine.now_s += 0.5;
  machine.set(kA770Address, "hwmon/hwmon2/energy1_input", "5090000000");
  EXPECT_EQ(card->power_w(), 180);
  machine.now_s += 60;
  machine.set(kA770Address, "hwmon/hwmon2/energy1_input", "7000000000");
  EXPECT_FALSE(card->power_w()) << "a mean over the idle minute is not the case's";
}

TEST(SysfsSensors, Xe) {
  const StoredMachine machine{"xe"};
  const std::shared_ptr<Sensors> card = sensors_of(kB580, machine);
  EXPECT_EQ(card->sm_clock_mhz(), 1900);
  EXPECT_EQ(card->temperature_c(), 96);
  EXPECT_EQ(card->power_limit_w(), 180);
  EXPECT_EQ(card->energy_j(), 800);
  EXPECT_TRUE(card->throttling().value().thermal);
  EXPECT_TRUE(monitor_of(kB580, machine).overheated());
}

TEST(SysfsSensors, TheHeatGuardActsOnTheJunctionAndNotOnAnUnsetLimit) {
  const StoredMachine machine{"amdgpu"};
  machine.set(kMi50Address, "hwmon/hwmon4/temp3_crit", "1000");
  devices::Monitor monitor = monitor_of(kMi50, machine);
  monitor.start();
  EXPECT_FALSE(monitor.overheated());
  machine.set(kMi50Address, "hwmon/hwmon4/temp2_input", "100000");
  const std::vector<Throttle> causes = monitor.stop().value().throttling;
  EXPECT_EQ(causes, (std::vector{Throttle::power_cap, Throttle::thermal}));
  EXPECT_TRUE(monitor.overheated());
}

TEST(SysfsSensors, SpilledMemoryIsToldFromACasesOwnHostBuffers) {
  constexpr std::int64_t kGiB = 1 << 30;
  const StoredMachine machine{"amdgpu"};
  devices::Monitor monitor = monitor_of(kMi50, machine);
  machine.set(kMi50Address, "mem_info_gtt_used", std::to_string(14843904 + 2 * kGiB));
  monitor.start();
  Result result{.telemetry = monitor.stop()};
  results::warn_of_spilling(result, 2 * kGiB);
  EXPECT_TRUE(result.warnings.empty());
  results::warn_of_spilling(result, 0);
  EXPECT_EQ(result.warnings.at(0).kind, Warning::Kind::spilled);
  EXPECT_CONTAINS(result.warnings.at(0).text, "GiB of device memory has spilled");
}

TEST(SysfsSensors, ACardThatReadsAsAllOnesIsLost) {
  const StoredMachine machine{"amdgpu"};
  const std::shared_ptr<Sensors> card = sensors_of(kMi50, machine);
  EXPECT_FALSE(card->lost());
  machine.set(kMi50Address, "config", std::string(4, '\xff') + std::string(60, '\1'));
  EXPECT_FALSE(card->lost()) << "a virtual function";
  machine.set(kMi50Address, "config", std::string(64, '\xff'));
  EXPECT_TRUE(card->lost());
}

TEST(SysfsSensors, OtherDevicesHaveNoneAndNvidiasAskItsLibrary) {
  const StoredMachine machine{"amdgpu"};
  for (const Listed& listed : {kLavapipe, kM1Max, kA770}) EXPECT_EQ(sensors_of(listed, machine), nullptr);
  Platform platform = machine.platform();
  std::string asked;
  platform.open_library = [&](const std::string& soname) {
    asked += soname;
    return std::optional<SharedLibrary>();
  };
  devices::open_sensors(platform, described(kP40));
  EXPECT_CONTAINS(asked, "libnvidia-ml");
}

}  // namespace
}  // namespace gpubench::testing
