#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backend/nvidia/nvml.hpp"
#include "backend/nvidia/sensors.hpp"

namespace gpubench::nvidia {
namespace {

struct NvLinks {
  std::map<std::string, int> to_cards;  // By the PCI address of the card at the other end.
  int to_switches = 0;
};

NvLinks nvlinks_of(const NvmlCard& card) {
  NvLinks links;
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
    if (card.read(GPUBENCH_NVML(nvmlDeviceGetNvLinkState), link) != NVML_FEATURE_ENABLED) continue;
    if (card.read(GPUBENCH_NVML(nvmlDeviceGetNvLinkRemoteDeviceType), link) == NVML_NVLINK_DEVICE_TYPE_SWITCH) {
      ++links.to_switches;
    } else if (const auto far = card.read(GPUBENCH_NVML(nvmlDeviceGetNvLinkRemotePciInfo_v2), link)) {
      ++links.to_cards[fmt::format("{:04x}:{:02x}:{:02x}.0", far->domain, far->bus, far->device)];
    }
  }
  return links;
}

// NVML's levels are PciePath's, in steps of ten.
std::optional<PciePath> path_between(const NvmlCard& a, const NvmlCard& b) {
  if (a.read(GPUBENCH_NVML(nvmlDeviceOnSameBoard), b.handle).value_or(0) != 0) return PciePath::board;
  const auto level = a.read(GPUBENCH_NVML(nvmlDeviceGetTopologyCommonAncestor), b.handle);
  if (!level || *level > NVML_TOPOLOGY_SYSTEM) return std::nullopt;
  return static_cast<PciePath>(*level / NVML_TOPOLOGY_SINGLE);
}

}  // namespace

void add_topology(const Platform& platform, Topology& topology) {
  constexpr unsigned kMostGenerations = 16;
  const Nvml nvml(platform);
  std::vector<std::optional<NvmlCard>> cards;
  std::vector<NvLinks> nvlinks;
  for (Topology::Card& described : topology.cards) {
    const std::optional<NvmlCard>& card = cards.emplace_back(nvml.card(described.device.pci_address));
    nvlinks.push_back(card ? nvlinks_of(*card) : NvLinks{});
    if (!card) continue;
    const auto generation = card->read(GPUBENCH_NVML(nvmlDeviceGetMaxPcieLinkGeneration));
    if (generation > 0U && generation <= kMostGenerations) described.pcie_generation = generation;
    if (const auto width = card->read(GPUBENCH_NVML(nvmlDeviceGetCurrPcieLinkWidth)); width > 0U)
      described.pcie_width = width;
  }
  for (std::size_t from = 0; from < cards.size(); ++from) {
    for (std::size_t to = 0; to < cards.size(); ++to) {
      if (from == to || !cards[from] || !cards[to]) continue;
      Topology::Link& link = topology.links[from][to];
      if (const auto path = path_between(*cards[from], *cards[to])) link.path = path;
      link.nvlinks = nvlinks[from].to_cards[topology.cards[to].device.pci_address] +
                     std::min(nvlinks[from].to_switches, nvlinks[to].to_switches);
    }
  }
}

}  // namespace gpubench::nvidia
