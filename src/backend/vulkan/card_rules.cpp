#include "backend/vulkan/card_rules.hpp"

#include <fmt/format.h>

#include <vector>

#include "backend/nvidia/rules.hpp"
#include "cards/recognition.hpp"
#include "io/units.hpp"

namespace gpubench::vulkan {
namespace {

using rules::Blame;
using rules::Severity;

rules::Verdict identity_rule(const rules::Subject& subject) {
  const DeviceInfo& device = subject.device;
  if (device.software) throw rules::NotChecked{"it is a software driver"};
  if (const cards::Card* row = subject.card())
    return rules::Passed{fmt::format("{}: {}", row->name, rules::hardware_of(device))};
  const std::vector<const cards::Card*> claimed = cards::claimed_cards(device, "");  // By its name alone.
  if (claimed.empty() || device.integrated) throw rules::NotChecked{"it is not in the card table, which is no fault"};
  // Drivers' names cover more variants than the table has, so this is never certain.
  return rules::Finding{.severity = Severity::warning,
                        .summary = "The card differs from the table's for its name",
                        .evidence = fmt::format("it calls itself {} and has {}, unlike the {}", device.name,
                                                rules::hardware_of(device), rules::names_of(claimed)),
                        .cost = "it may be a rarer variant, or have been altered",
                        .cost_percent = 0,
                        .remedy = "compare these figures with what the seller stated, and run `gpubench burn`"};
}

rules::Verdict visible_memory_rule(const rules::Subject& subject) {
  const DeviceInfo& device = subject.device;
  if (device.integrated) throw rules::NotChecked{"the GPU shares the host's memory"};
  const auto shown = static_cast<double>(device.memory_bytes),
             whole = static_cast<double>(device.memory_bytes + device.hidden_memory_bytes);
  if (device.hidden_memory_bytes == 0) return rules::Passed{"Vulkan shows " + io::human_bytes(shown)};
  return rules::Finding{
      .severity = Severity::warning,
      .summary = "Vulkan shows only a part of the card's memory",
      .evidence =
          fmt::format("its heap has {}, and the kernel reports {}", io::human_bytes(shown), io::human_bytes(whole)),
      .cost = "larger models do not fit, and `gpubench burn` cannot test the rest",
      .cost_percent = rules::shortfall_percent(shown, whole) / 2,
      .remedy =
          "turn on Above 4G Decoding and Resizable BAR in the firmware, and update Mesa; some cards need "
          "another VBIOS"};
}

rules::Verdict performance_level_rule(const rules::Subject& subject) {
  const std::string level = subject.needed_text("performance_level");
  if (level == "auto" || level == "high" || level == "profile_peak") return rules::Passed{level};
  const bool is_low = level == "low" || level.starts_with("profile_min");
  return rules::Finding{
      .severity = is_low ? Severity::warning : Severity::note,
      .summary = is_low ? "The clocks are held at their lowest" : "The clocks are set by hand",
      .evidence = fmt::format("power_dpm_force_performance_level is {}, not auto", level),
      .cost = is_low ? "most of the card's speed" : "rates may differ from other cards'",
      .cost_percent = is_low ? 70 : 0,
      .remedy = fmt::format("as root, write auto to /sys/bus/pci/devices/{}/power_dpm_force_performance_level",
                            subject.device.pci_address)};
}

std::vector<rules::Rule> any_makers_rules() {
  return {{"usable", rules::judge_usable, Blame::unclear, false}, {"identity", identity_rule, Blame::unclear}};
}

const rules::Vendor& amd_rules() {
  static const std::vector<rules::Rule> all = [] {
    std::vector<rules::Rule> list = any_makers_rules();
    list.insert(list.end(), {{"visible_memory", visible_memory_rule}, {"performance_level", performance_level_rule}});
    return list;
  }();
  static const rules::Vendor amd{.card_rules = all,
                                 .set_power_limit = "write {:.0f}000000 to power1_cap in the card's hwmon folder",
                                 .list_processes = "`fuser -v /dev/dri/render*`",
                                 .disable_ecc = "the kernel parameter amdgpu.ras_enable=0",
                                 .reset_clocks = "write auto to its power_dpm_force_performance_level"};
  return amd;
}

// What the sensors and the kernel's log tell holds through any API. The other rules need what only NVIDIA's own API
// reports.
const rules::Vendor& nvidia_rules() {
  static const std::vector<rules::Rule> all = [] {
    std::vector<rules::Rule> list = any_makers_rules();
    for (const rules::Rule& rule : nvidia::vendor().card_rules) {
      if (rule.id != "usable" && rule.id != "identity" && rule.id != "slice") list.push_back(rule);
    }
    return list;
  }();
  static const rules::Vendor through_vulkan = [] {
    rules::Vendor vendor = nvidia::vendor();
    vendor.card_rules = all;
    vendor.software_rules = {};
    return vendor;
  }();
  return through_vulkan;
}

}  // namespace

const rules::Vendor& rules_of(const DeviceInfo& device) {
  if (device.vendor == "AMD") return amd_rules();
  if (device.vendor == "NVIDIA") return nvidia_rules();
  static const std::vector<rules::Rule> all = any_makers_rules();
  static const rules::Vendor other{.card_rules = all, .list_processes = "`fuser -v /dev/dri/render*`"};
  return other;
}

}  // namespace gpubench::vulkan
