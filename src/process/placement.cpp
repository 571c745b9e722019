#include "process/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::process {
namespace {

std::string card_key(const RankView& view, const DeviceInfo& card) {
  return card.mig ? card.pci_address + card.id + view.visible_cards : card.pci_address;
}

bool sees_the_same_cards(const RankView& a, const RankView& b) {
  return a.first_on_host == b.first_on_host &&
         std::ranges::equal(a.devices, b.devices, [&](const DeviceInfo& mine, const DeviceInfo& theirs) {
           return card_key(a, mine) == card_key(b, theirs);
         });
}

void require_alike(const std::vector<RankView>& views) {
  for (std::size_t rank = 0; rank < views.size(); ++rank) {
    const RankView& view = views[rank];
    if (view.devices.empty()) throw UnusableDevice(fmt::format("rank {}: {}", rank, view.problem));
    const bool on_gpus = views[0].devices[0].is_gpu();
    if (std::ranges::count(view.devices, !on_gpus, &DeviceInfo::is_gpu) == 0) continue;
    throw UnusableDevice(
        fmt::format("rank 0 would run on {} and rank {} on {}; choose -d all or -d cpu for all of them",
                    on_gpus ? "a GPU" : "the CPU", rank, on_gpus ? "the CPU" : "a GPU"));
  }
}

DeviceInfo card_of(std::span<const RankView> views, std::size_t rank) {
  const RankView& view = views[rank];
  const auto count_in = [&](std::span<const RankView> some) {
    return static_cast<std::size_t>(
        std::ranges::count_if(some, [&](const RankView& other) { return sees_the_same_cards(view, other); }));
  };
  if (const std::size_t turn = count_in(views.first(rank)); turn < view.devices.size()) return view.devices[turn];
  throw UnusableDevice(fmt::format(
      "no card is left for rank {}: {} ranks of its host have only {} between them; start one rank for each card", rank,
      count_in(views), io::counted(view.devices.size(), "card")));
}

DeviceInfo share_of_cpu(std::span<const RankView> views, const RankView& view) {
  DeviceInfo cpu = view.devices.front();
  if (view.threads_given) return cpu;
  int on_host = 0;
  int on_processors = 0;
  for (const RankView& other : views) {
    if (other.first_on_host != view.first_on_host) continue;
    ++on_host;
    if (other.processors == view.processors) ++on_processors;
  }
  cpu.threads /= std::max(on_processors, 1);
  if (view.cpu_quota) cpu.threads = std::min(cpu.threads, static_cast<int>(*view.cpu_quota / on_host));
  cpu.threads = std::max(cpu.threads, 1);
  return cpu;
}

}  // namespace

void require_same_build(const std::vector<std::string>& builds) {
  for (std::size_t rank = 0; rank < builds.size(); ++rank) {
    if (builds[rank] != builds[0])
      throw UnusableDevice(fmt::format("rank {} runs gpubench {}, but rank 0 runs {}", rank, builds[rank], builds[0]));
  }
}

std::vector<DeviceInfo> assign_devices(const std::vector<RankView>& views) {
  require_alike(views);
  std::vector<DeviceInfo> devices;
  std::map<int, int> hosts;
  std::map<std::pair<int, std::string>, int> owners;
  for (const RankView& view : views) {
    const int rank = static_cast<int>(devices.size());
    DeviceInfo& device =
        devices.emplace_back(view.devices[0].is_gpu() ? card_of(views, rank) : share_of_cpu(views, view));
    device.rank = rank;
    device.host = hosts.try_emplace(view.first_on_host, hosts.size()).first->second;
    if (!device.is_gpu()) continue;
    const int owner = owners.try_emplace({view.first_on_host, card_key(view, device)}, rank).first->second;
    if (owner == rank) continue;
    throw UnusableDevice(
        fmt::format("ranks {} and {} would both take the card at {}; give each its own, or all of them", owner, rank,
                    device.pci_address));
  }
  return devices;
}

std::vector<DeviceInfo> presumed_devices(const system::Launcher& launcher, const RankView& mine) {
  std::vector<RankView> views(static_cast<std::size_t>(launcher.ranks), mine);
  for (int rank = 0; rank < launcher.ranks; ++rank) {
    RankView& view = views[rank];
    view.first_on_host = rank - rank % std::max(launcher.ranks_on_host, 1);
    // A rank that is shown one card may well have neighbours that are shown others.
    if (view.devices.size() == 1 && !view.visible_cards.empty()) view.devices[0].pci_address = std::to_string(rank);
  }
  return assign_devices(views);
}

}  // namespace gpubench::process
