#include "backend/vulkan/sysfs_sensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <mutex>
#include <utility>

#include "rules/facts.hpp"
#include "system/pci_cards.hpp"
#include "system/system_files.hpp"

namespace gpubench::vulkan {
namespace {

using SysfsPath = std::filesystem::path;

std::optional<std::int64_t> sysfs_integer(const SysfsPath& file) {
  return system::leading_integer(system::file_text(file));
}

// A sensor that is absent, asleep or switched off reads as nothing or as 0.
std::optional<double> sysfs_reading(const SysfsPath& file, double divisor = 1) {
  const std::optional<std::int64_t> value = sysfs_integer(file);
  return value > 0 ? std::optional(static_cast<double>(*value) / divisor) : std::nullopt;
}

// From "8.0 GT/s PCIe".
std::optional<int> link_generation(const SysfsPath& file) {
  constexpr std::array<std::int64_t, 7> kWholeGts{2, 5, 8, 16, 32, 64, 128};
  const auto found = std::ranges::find(kWholeGts, sysfs_integer(file).value_or(0));
  return found != kWholeGts.end() ? std::optional(static_cast<int>(found - kWholeGts.begin()) + 1) : std::nullopt;
}

// 255 stands for "unknown".
std::optional<int> link_lanes(const SysfsPath& file) {
  const std::optional<std::int64_t> lanes = sysfs_integer(file);
  return lanes > 0 && lanes <= 32 ? std::optional(static_cast<int>(*lanes)) : std::nullopt;
}

// What the three drivers have in common: hwmon, and the bus.
class HwmonSensors : public Sensors {
 public:
  HwmonSensors(const Platform& platform, const DeviceInfo& device, const std::string& driver)
      : card_(system::pci_folder(platform, device.pci_address)),
        link_(device.integrated ? card_ / "none" : system::pcie_link_folder(platform, device.pci_address)),
        hwmon_(card_ / "hwmon") {
    // i915 has a second one, for a part of the chip.
    for (const SysfsPath& folder : system::folder_entries(card_ / "hwmon")) {
      if (system::file_text(folder / "name") == driver) hwmon_ = folder;
    }
  }

  // The edge or the package, as the vendors' tools quote it.
  std::optional<double> temperature_c() const override {
    for (int channel = 1; channel <= kChannels; ++channel) {
      if (const std::optional<double> celsius = temperature(channel, "input")) return celsius;
    }
    return std::nullopt;
  }

  // The junction or the memory may reach its own limit first, so this is the temperature at which one of them will.
  std::optional<double> slowdown_temperature_c() const override {
    const auto [celsius, margin] = heat();
    return celsius && margin ? std::optional(*celsius + *margin) : std::nullopt;
  }

  std::optional<int> pcie_generation() const override { return link_generation(link_ / "current_link_speed"); }
  std::optional<int> pcie_width() const override { return link_lanes(link_ / "current_link_width"); }

  // A card that does not answer reads as all ones. So does a virtual function's vendor id, but not its class.
  bool lost() const override {
    constexpr std::size_t kClassOffset = 8;
    std::array<char, kClassOffset + 4> header{};
    if (!std::ifstream(card_ / "config", std::ios::binary).read(header.data(), header.size()))
      return system::file_text(card_ / "vendor").empty();
    return std::all_of(header.begin() + kClassOffset, header.end(), [](char byte) { return byte == '\xff'; });
  }

  Params settings() const override {
    Params facts;
    const std::optional<int> own = link_generation(link_ / "max_link_speed"),
                             slot = link_generation(link_ / "../max_link_speed");
    rules::set_if_known(facts, "card_pcie_generation", own);
    rules::set_if_known(facts, "max_pcie_generation", slot ? std::min(own, slot) : own);
    rules::set_if_known(facts, "max_pcie_width", link_lanes(link_ / "max_link_width"));
    return facts;
  }

 protected:
  static constexpr double kMicro = 1e6;

  // The first of the files that has a reading.
  std::optional<double> hwmon_micro(std::initializer_list<const char*> files) const {
    for (const char* file : files) {
      if (const std::optional<double> value = sysfs_reading(hwmon_ / file, kMicro)) return value;
    }
    return std::nullopt;
  }

  struct Heat {
    std::optional<double> celsius, margin;  // The margin is the least that any sensor has to its limit.
  };
  Heat heat() const {
    Heat now;
    for (int channel = 1; channel <= kChannels; ++channel) {
      const std::optional<double> celsius = temperature(channel, "input"), limit = temperature(channel, "crit");
      if (!now.celsius) now.celsius = celsius;
      // Some firmware leaves a limit unset, or at 0, which would stop every run at once.
      if (!celsius || !limit || *limit < 60 || *limit > 125) continue;
      now.margin = std::min(now.margin.value_or(HUGE_VAL), *limit - *celsius);
    }
    return now;
  }

  const SysfsPath& card() const { return card_; }

 private:
  static constexpr int kChannels = 3;

  std::optional<double> temperature(int channel, const char* what) const {
    return sysfs_reading(hwmon_ / fmt::format("temp{}_{}", channel, what), 1e3);
  }

  SysfsPath card_, link_, hwmon_;
};

class AmdgpuSensors final : public HwmonSensors {
 public:
  AmdgpuSensors(const Platform& platform, const DeviceInfo& device)
      : HwmonSensors(platform, device, "amdgpu"), integrated_(device.integrated) {}

  std::optional<double> sm_clock_mhz() const override { return hwmon_micro({"freq1_input"}); }
  std::optional<double> memory_clock_mhz() const override { return hwmon_micro({"freq2_input"}); }
  std::optional<double> power_w() const override { return hwmon_micro({"power1_input", "power1_average"}); }
  std::optional<double> power_limit_w() const override { return hwmon_micro({"power1_cap"}); }

  // The firmware's own reasons are in a table whose layout changes with each chip, so the limits stand in for them.
  std::optional<Throttling> throttling() const override {
    const std::optional<double> margin = heat().margin, watts = power_w(), cap = power_limit_w();
    if (!margin && !cap) return std::nullopt;
    return Throttling{.power_cap = watts && cap && *watts >= 0.97 * *cap, .thermal = margin && *margin <= 0};
  }

  std::optional<std::int64_t> uncorrected_ecc_errors() const override { return ecc_errors("ue"); }

  // An integrated GPU has little else.
  std::optional<std::int64_t> host_memory_bytes() const override {
    return integrated_ ? std::nullopt : sysfs_integer(card() / "mem_info_gtt_used");
  }

  Params settings() const override {
    Params facts = HwmonSensors::settings();
    rules::set_if_known(facts, "default_power_limit_w", hwmon_micro({"power1_cap_default"}));
    rules::set_if_known(facts, "performance_level", system::file_text(card() / "power_dpm_force_performance_level"));
    if (uncorrected_ecc_errors()) facts.set("ecc_enabled", true);
    const std::optional<std::int64_t> used = sysfs_integer(card() / "mem_info_vram_used"),
                                      total = sysfs_integer(card() / "mem_info_vram_total");
    if (!integrated_ && used && total > 0) facts.set("memory_used_percent", 100 * *used / *total);
    return facts;
  }

  Params health() override {
    Params facts;
    rules::set_if_known(facts, "ecc_corrected", ecc_errors("ce"));
    rules::set_if_known(facts, "pcie_replays", sysfs_integer(card() / "pcie_replay_count"));
    return facts;
  }

 private:
  std::optional<std::int64_t> ecc_errors(std::string_view kind) const {
    return system::leading_integer(system::field_of(system::file_text(card() / "ras/umc_err_count"), kind));
  }

  bool integrated_;
};

// i915 and xe, which differ only in where they keep their clock and its reasons.
class IntelSensors final : public HwmonSensors {
 public:
  IntelSensors(const Platform& platform, const DeviceInfo& device, const std::string& driver)
      : HwmonSensors(platform, device, driver),
        now_(platform.now),
        clock_(card() / "tile0/gt0/freq0/act_freq"),
        reason_prefix_(card() / "tile0/gt0/freq0/throttle/reason_") {
    for (const SysfsPath& node : system::folder_entries(card() / "drm")) {
      if (driver != "i915" || !node.filename().string().starts_with("card")) continue;
      clock_ = node / "gt_act_freq_mhz";
      reason_prefix_ = node / "gt/gt0/throttle_reason_";
    }
  }

  std::optional<double> sm_clock_mhz() const override { return sysfs_reading(clock_); }
  std::optional<double> energy_j() const override { return hwmon_micro({"energy1_input", "energy2_input"}); }
  std::optional<double> power_limit_w() const override {
    return hwmon_micro({"power1_max", "power2_max", "power1_cap"});
  }

  // These cards count only energy, so this is the mean since the last call, if that was recent.
  std::optional<double> power_w() const override {
    constexpr double kShortestS = 0.05, kLongestS = 1;
    const std::scoped_lock lock(mutex_);
    const double now_s = now_(), span_s = now_s - counted_at_s_;
    if (counted_j_ && span_s < kShortestS) return watts_;
    const std::optional<double> before = std::exchange(counted_j_, energy_j());
    counted_at_s_ = now_s;
    watts_.reset();
    if (before && counted_j_ > before && span_s <= kLongestS) watts_ = (*counted_j_ - *before) / span_s;
    return watts_;
  }

  std::optional<Throttling> throttling() const override {
    if (!sysfs_integer(reason_prefix_ + "thermal")) return std::nullopt;
    const auto is = [&](const char* reason) { return sysfs_integer(reason_prefix_ + reason) > 0; };
    return Throttling{.power_cap = is("pl1") || is("pl2") || is("pl4"),
                      .thermal = is("thermal") || is("ratl") || is("vr_thermalert"),
                      .hardware_slowdown = is("prochot")};
  }

 private:
  std::function<double()> now_;
  SysfsPath clock_;
  std::string reason_prefix_;
  mutable std::mutex mutex_;
  mutable std::optional<double> counted_j_, watts_;
  mutable double counted_at_s_ = 0;
};

}  // namespace

std::shared_ptr<Sensors> open_sysfs_sensors(const Platform& platform, const DeviceInfo& device) {
  if (device.pci_address.empty()) return nullptr;
  std::error_code no_driver;
  const std::string driver =
      std::filesystem::read_symlink(system::pci_folder(platform, device.pci_address) / "driver", no_driver).filename();
  if (driver == "amdgpu") return std::make_shared<AmdgpuSensors>(platform, device);
  if (driver == "i915" || driver == "xe") return std::make_shared<IntelSensors>(platform, device, driver);
  return nullptr;
}

}  // namespace gpubench::vulkan
