#include "system/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "system/nvml.hpp"
#include "system/system_files.hpp"

namespace gpubench::system {
namespace {

namespace fs = std::filesystem;
using nvml::Api;

// What is known of one card's connections.
struct Ports {
  std::optional<NvmlCard> nvml;
  std::vector<std::string> ancestry;   // From its host bridge down to itself.
  std::map<std::string, int> nvlinks;  // By the PCI address of the card at the other end.
  int switch_links = 0;
};

// The link in sys/bus leads to a path such as pci0000:00/0000:00:01.0/0000:01:00.0.
std::vector<std::string> ancestry_of(const fs::path& device) {
  std::error_code ignored;
  std::vector<std::string> names;
  for (const fs::path& part : fs::read_symlink(device, ignored)) {
    if (!names.empty() || part.string().starts_with("pci")) names.push_back(part);
  }
  return names;
}

void read_nvlinks(Ports& ports) {
  for (unsigned link = 0; link < nvml::kMostNvLinks; ++link) {
    if (ports.nvml->read<unsigned>(&Api::nvmlDeviceGetNvLinkState, link).value_or(0) == 0) continue;
    if (ports.nvml->read<unsigned>(&Api::nvmlDeviceGetNvLinkRemoteDeviceType, link) == nvml::kRemoteSwitch) {
      ++ports.switch_links;
    } else if (const auto far = ports.nvml->read<nvml::PciInfo>(&Api::nvmlDeviceGetNvLinkRemotePciInfo_v2, link)) {
      ++ports.nvlinks[fmt::format("{:04x}:{:02x}:{:02x}.0", far->domain, far->bus, far->device)];
    }
  }
}

std::optional<int> within(std::optional<std::int64_t> value, int least, int most) {
  return value && *value >= least && *value <= most ? std::optional<int>(*value) : std::nullopt;
}

Topology::Card describe_card(const DeviceInfo& device, const fs::path& folder, const std::optional<NvmlCard>& nvml) {
  constexpr int kMostLanes = 32, kMostNodes = 1 << 10, kMostGenerations = 16;
  const auto lanes = [&](const char* file) { return within(leading_integer(file_text(folder / file)), 1, kMostLanes); };
  const std::optional<int> width = nvml ? nvml->pcie_width() : std::nullopt;
  return {
      .device = device,
      .numa_node = within(leading_integer(file_text(folder / "numa_node")), 0, kMostNodes),
      .pcie_generation = within(nvml ? nvml->read<unsigned>(&Api::nvmlDeviceGetMaxPcieLinkGeneration) : std::nullopt, 1,
                                kMostGenerations),
      .pcie_width = width ? width : lanes("current_link_width"),
      .max_pcie_width = lanes("max_link_width")};
}

std::optional<PciePath> path_by_nvml(const Ports& a, const Ports& b) {
  if (!a.nvml || !b.nvml) return std::nullopt;
  if (a.nvml->read<int>(&Api::nvmlDeviceOnSameBoard, b.nvml->handle()).value_or(0) != 0) return PciePath::board;
  const auto level = a.nvml->read<unsigned>(&Api::nvmlDeviceGetTopologyCommonAncestor, b.nvml->handle());
  if (!level || *level > nvml::kTopologySystem) return std::nullopt;
  return static_cast<PciePath>(*level / nvml::kTopologyStep);
}

// Below a host bridge comes a root port. A switch is two more levels: its upstream port, and one for each slot.
std::optional<PciePath> path_by_sysfs(const Ports& a, const Ports& b, bool same_node) {
  if (a.ancestry.empty() || b.ancestry.empty()) return std::nullopt;
  const auto [below_a, below_b] = std::ranges::mismatch(a.ancestry, b.ancestry);
  const auto shared = below_a - a.ancestry.begin();
  if (shared == 0) return same_node ? PciePath::host_bridges : PciePath::sockets;
  if (shared == 1) return PciePath::host_bridge;
  return std::max(a.ancestry.end() - below_a, b.ancestry.end() - below_b) <= 2 ? PciePath::one_switch
                                                                               : PciePath::switches;
}

std::optional<bool> peer_access(const DeviceInfo& from, const DeviceInfo& to) {
  constexpr std::string_view kCuda = "cuda:";
  if (!from.id.starts_with(kCuda) || !to.id.starts_with(kCuda)) return std::nullopt;
  return std::ranges::count(from.peers, leading_integer(to.id.substr(kCuda.size()))) > 0;
}

}  // namespace

Topology read_topology(const Platform& platform, const std::vector<DeviceInfo>& gpus) {
  const Nvml library(platform);
  Topology topology;
  std::vector<Ports> ports;
  for (const DeviceInfo& gpu : gpus) {
    const fs::path folder = system_path(platform, "sys/bus/pci/devices") / gpu.pci_address;
    Ports& own = ports.emplace_back(Ports{library.card(gpu.pci_address), ancestry_of(folder)});
    if (own.nvml) read_nvlinks(own);
    topology.cards.push_back(describe_card(gpu, folder, own.nvml));
  }
  topology.links.assign(gpus.size(), std::vector<Topology::Link>(gpus.size()));
  for (std::size_t from = 0; from < gpus.size(); ++from) {
    for (std::size_t to = 0; to < gpus.size(); ++to) {
      if (from == to) continue;
      Topology::Link& link = topology.links[from][to];
      link.path = path_by_nvml(ports[from], ports[to]);
      if (!link.path) {
        link.path =
            path_by_sysfs(ports[from], ports[to], topology.cards[from].numa_node == topology.cards[to].numa_node);
      }
      link.nvlinks =
          ports[from].nvlinks[gpus[to].pci_address] + std::min(ports[from].switch_links, ports[to].switch_links);
      link.peer_access = peer_access(gpus[from], gpus[to]);
    }
  }
  return topology;
}

}  // namespace gpubench::system
