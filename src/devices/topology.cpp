#include "devices/topology.hpp"

#include <algorithm>

#include "devices/registry.hpp"
#include "system/pci_cards.hpp"
#include "system/system_files.hpp"

namespace gpubench::devices {
namespace {

namespace fs = std::filesystem;
using Ancestry = std::vector<std::string>;  // From a card's host bridge down to itself.

// The link in sys/bus leads to a path such as pci0000:00/0000:00:01.0/0000:01:00.0.
Ancestry ancestry_of(const fs::path& device) {
  std::error_code ignored;
  Ancestry names;
  for (const fs::path& part : fs::read_symlink(device, ignored)) {
    if (!names.empty() || part.string().starts_with("pci")) names.push_back(part);
  }
  return names;
}

std::optional<int> integer_within(const fs::path& file, int least, int most) {
  const std::optional<std::int64_t> value = system::leading_integer(system::file_text(file));
  return value >= least && value <= most ? std::optional<int>(value) : std::nullopt;
}

// Below a host bridge comes a root port. A switch is two more levels: its upstream port, and one for each slot.
std::optional<PciePath> path_between(const Ancestry& a, const Ancestry& b, bool same_node) {
  if (a.empty() || b.empty()) return std::nullopt;
  const auto [below_a, below_b] = std::ranges::mismatch(a, b);
  const auto shared = below_a - a.begin();
  if (shared == 0) return same_node ? PciePath::host_bridges : PciePath::sockets;
  if (shared == 1) return PciePath::host_bridge;
  return std::max(a.end() - below_a, b.end() - below_b) <= 2 ? PciePath::one_switch : PciePath::switches;
}

std::optional<bool> peer_access(const DeviceInfo& from, const DeviceInfo& to) {
  const std::optional<DeviceId> other = DeviceId::parse(to.id);
  if (!other || other->scheme != from.scheme()) return std::nullopt;
  return std::ranges::count(from.peers, other->index) > 0;
}

}  // namespace

Topology read_topology(const Platform& platform, const std::vector<DeviceInfo>& gpus) {
  constexpr int kMostLanes = 32, kMostNodes = 1 << 10;
  Topology topology;
  std::vector<Ancestry> ancestries;
  for (const DeviceInfo& gpu : gpus) {
    const fs::path folder = system::pci_folder(platform, gpu.pci_address);
    const fs::path link = system::pcie_link_folder(platform, gpu.pci_address);
    Ancestry& ancestry = ancestries.emplace_back(ancestry_of(folder));
    if (link != folder && ancestry.size() > 2) ancestry.resize(ancestry.size() - 2);  // Its own switch is part of it.
    topology.cards.push_back({.device = gpu,
                              .numa_node = integer_within(folder / "numa_node", 0, kMostNodes),
                              .pcie_width = integer_within(link / "current_link_width", 1, kMostLanes),
                              .max_pcie_width = integer_within(link / "max_link_width", 1, kMostLanes)});
  }
  topology.links.assign(gpus.size(), std::vector<Topology::Link>(gpus.size()));
  for (std::size_t from = 0; from < gpus.size(); ++from) {
    for (std::size_t to = 0; to < gpus.size(); ++to) {
      if (from == to) continue;
      const bool same_node = topology.cards[from].numa_node == topology.cards[to].numa_node;
      topology.links[from][to] = {.path = path_between(ancestries[from], ancestries[to], same_node),
                                  .peer_access = peer_access(gpus[from], gpus[to])};
    }
  }
  for (const Driver* driver : drivers()) driver->add_topology(platform, topology);
  return topology;
}

}  // namespace gpubench::devices
