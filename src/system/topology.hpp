// How the cards of this host are joined, from NVML and sysfs. What is not known is absent.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::system {

// The farthest thing that PCIe traffic between two cards has to cross, nearest first.
enum class PciePath : std::uint8_t { board, one_switch, switches, host_bridge, host_bridges, sockets };

struct Topology {
  struct Card {
    DeviceInfo device;
    std::optional<int> numa_node;
    std::optional<int> pcie_generation;  // The newest that both card and slot have: an idle link runs slower.
    std::optional<int> pcie_width, max_pcie_width;  // Now, and the card's own.
  };
  struct Link {
    std::optional<PciePath> path;
    int nvlinks = 0;
    std::optional<bool> peer_access;  // As CUDA claims it.
  };
  std::vector<Card> cards;
  std::vector<std::vector<Link>> links;  // By sender and receiver, as places in `cards`.
};

Topology read_topology(const Platform& platform, const std::vector<DeviceInfo>& gpus);

}  // namespace gpubench::system
