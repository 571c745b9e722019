#include "gate/lost_cards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "gate/acceptance.hpp"
#include "gate/runners.hpp"
#include "io/text.hpp"

namespace gpubench::gate {
namespace {

results::Devices gpus_of(const results::ResultFile& file) {
  results::Devices gpus;
  for (const DeviceInfo& device : file.devices) {
    if (device.is_gpu()) gpus.push_back(&device);
  }
  return gpus;
}

// What the baseline has beyond the run's cards, or nothing if it lacks one of those. When a card goes, the ones after
// it take its index, but keep their addresses.
std::optional<results::Devices> further_cards(const results::ResultFile& baseline, const results::ResultFile& file) {
  results::Devices further = gpus_of(baseline), present = gpus_of(file);
  for (const bool by_address : {true, false}) {
    std::erase_if(present, [&](const DeviceInfo* device) {
      const auto same = std::ranges::find_if(further, [&](const DeviceInfo* earlier) {
        return is_same_card(*earlier, *device) && (!by_address || earlier->pci_address == device->pci_address);
      });
      if (same == further.end()) return false;
      further.erase(same);
      return true;
    });
  }
  if (!present.empty()) return std::nullopt;
  std::erase_if(further, [&](const DeviceInfo* device) {
    if (!file.named_devices.empty()) return std::ranges::count(file.named_devices, device->id) == 0;
    // The default takes one API's cards, and never a software driver.
    const auto has_another_api = [&](const DeviceInfo& one) { return one.is_gpu() && one.api() != device->api(); };
    return device->software || (!device->api().empty() && std::ranges::any_of(file.devices, has_another_api));
  });
  return further;
}

struct Census {
  std::size_t with_more = 0, with_as_many = 0;
  const results::ResultFile* newest_with_more = nullptr;
  results::Devices further;
  bool is_tagged = false;  // One with more names this very runner, so it is of no other in a pool.
};

Census census_of(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines, bool own_runner) {
  Census census;
  for (const results::ResultFile& baseline : baselines) {
    if (is_same_runner(baseline, file) != own_runner) continue;
    std::optional<results::Devices> further = further_cards(baseline, file);
    if (!further) continue;
    if (accepts_everything(baseline)) census = {};
    if (!further->empty()) {
      ++census.with_more;
      census.newest_with_more = &baseline;
      census.further = std::move(*further);
      census.is_tagged |= own_runner && names_its_runner(baseline) && names_its_runner(file);
    } else if (accepts_everything(baseline) || (baseline.lost_cards.empty() && baseline.named_devices.empty())) {
      ++census.with_as_many;
    }
  }
  return census;
}

// Under MPI the job decides the cards, and another tool's output need not name all of its host's.
bool shows_its_hosts_cards(const results::ResultFile& file) {
  const bool is_imported = file.host.cpu.empty() && !file.results.empty() && !file.results.front().tool.empty();
  return !is_imported && std::ranges::none_of(file.devices, [](const DeviceInfo& one) { return one.rank.has_value(); });
}

}  // namespace

std::vector<LostCard> lost_cards(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines) {
  const auto is_present = [&](const std::string& id) {
    return std::ranges::count(file.devices, id, &DeviceInfo::id) > 0;
  };
  const bool was_named = !file.named_devices.empty();
  if (!shows_its_hosts_cards(file) || (was_named && std::ranges::all_of(file.named_devices, is_present))) return {};
  Census census = census_of(file, baselines, true);
  const bool is_known = census.with_more + census.with_as_many > 0;
  if (!is_known) census = census_of(file, baselines, false);
  if (census.with_more == 0 || (!is_known && census.with_as_many > 0)) return {};

  const bool certain = was_named || census.is_tagged || (is_known && census.with_as_many == 0);
  const std::size_t now = gpus_of(file).size();
  std::string evidence = fmt::format("this run has {}, and that of {} had {}", io::counted(now, "card"),
                                     date_of(*census.newest_with_more), gpus_of(*census.newest_with_more).size());
  if (!certain) evidence += ", perhaps on another runner; --tag runner=NAME tells runners apart";
  std::vector<LostCard> lost;
  for (const DeviceInfo* device : census.further) lost.push_back({device, certain, evidence});
  return lost;
}

void record_lost_cards(results::ResultFile& file, const std::vector<results::ResultFile>& baselines) {
  for (const LostCard& card : lost_cards(file, baselines)) {
    if (card.certain) file.lost_cards.push_back(card.device->id);
  }
}

}  // namespace gpubench::gate
