#include "devices/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/text.hpp"
#include "results/table.hpp"

namespace gpubench::devices {
namespace {

struct Wording {
  std::string_view key, cell, meaning;
};
// By PciePath.
constexpr Wording kPaths[] = {
    {"board", "board", "two GPUs on one board, which share its slot"},
    {"switch", "switch", "one PCIe switch"},
    {"switches", "switches", "several PCIe switches, but not the CPU"},
    {"host_bridge", "bridge", "a PCIe host bridge, which is part of the CPU"},
    {"host_bridges", "bridges", "several host bridges of one NUMA node"},
    {"sockets", "sockets", "the link between CPU sockets or NUMA nodes, which is the slowest way"}};
constexpr Wording kNvLink = {"", "NVLink", "that many NVLinks"};
constexpr Wording kUnknown = {"", "?", "neither the driver nor sysfs tells"};

const Wording& wording_of(const Topology::Link& link) {
  if (link.nvlinks > 0) return kNvLink;
  return link.path ? kPaths[static_cast<std::size_t>(*link.path)] : kUnknown;
}

std::string slot_text(const Topology::Card& card) {
  std::vector<std::string> parts;
  if (card.pcie_generation) parts.push_back(fmt::format("Gen {}", *card.pcie_generation));
  if (card.pcie_width) parts.push_back(fmt::format("x{}", *card.pcie_width));
  if (card.pcie_width && card.pcie_width < card.max_pcie_width)
    parts.push_back(fmt::format("of x{}", *card.max_pcie_width));
  return io::joined(parts, " ");
}

std::string peers_text(const Topology& topology, std::size_t from) {
  std::vector<std::string> peers;
  bool known = false;
  for (std::size_t to = 0; to < topology.cards.size(); ++to) {
    const std::optional<bool> access = topology.links[from][to].peer_access;
    known |= access.has_value();
    if (access == true) peers.push_back(topology.cards[to].device.id);
  }
  if (peers.size() > 2 && peers.size() + 1 == topology.cards.size()) return "all";
  return known && peers.empty() ? "none" : io::joined(peers);
}

results::Table cards_table(const Topology& topology) {
  results::Table table{
      {{"Device"}, {"Name"}, {"PCI address"}, {"PCIe link"}, {"NUMA node", results::Align::right}, {"Peer access to"}}};
  for (const Topology::Card& card : topology.cards) {
    table.rows.push_back(
        {{card.device.id, card.device.name, card.device.pci_address, slot_text(card),
          card.numa_node ? std::to_string(*card.numa_node) : "", peers_text(topology, table.rows.size())}});
  }
  results::drop_empty_columns(table);
  return table;
}

std::string links_text(const Topology& topology, std::string_view format) {
  results::Table matrix{{{"Joined by"}}};
  results::Table legend{{{"Key"}, {"Traffic crosses"}}};
  std::vector<const Wording*> explained;
  for (std::size_t from = 0; from < topology.cards.size(); ++from) {
    matrix.columns.push_back({topology.cards[from].device.id});
    std::vector<std::string> cells = {topology.cards[from].device.id};
    for (std::size_t to = 0; to < topology.cards.size(); ++to) {
      const Topology::Link& link = topology.links[from][to];
      const Wording& wording = wording_of(link);
      const std::string count = link.nvlinks > 0 ? fmt::format(" x{}", link.nvlinks) : "";
      cells.push_back(from == to ? "-" : std::string(wording.cell) + count);
      if (from == to || std::ranges::count(explained, &wording) > 0) continue;
      explained.push_back(&wording);
      legend.rows.push_back({{std::string(wording.cell), std::string(wording.meaning)}});
    }
    matrix.rows.push_back({std::move(cells)});
  }
  const std::string gap = format == "markdown" ? "" : "\n";
  return gap + results::render(matrix, format) + gap + results::render(legend, format) + gap +
         results::render_line(
             "Peer access is what the driver claims. 'gpubench run p2p' checks and measures each link.", format);
}

void put(io::Json& object, const char* key, std::optional<int> value) {
  if (value) object[key] = *value;
}

}  // namespace

std::string format_topology(const Topology& topology, std::string_view format) {
  const std::string cards = results::render(cards_table(topology), format);
  if (topology.cards.size() > 1) return cards + links_text(topology, format);
  return cards + results::render_line("With one card there are no links to draw.", format);
}

io::Json topology_json(const Topology& topology) {
  io::Json cards = io::Json::array();
  io::Json links = io::Json::array();
  for (std::size_t from = 0; from < topology.cards.size(); ++from) {
    const Topology::Card& card = topology.cards[from];
    io::Json& entry = cards.emplace_back(io::Json{{"device", card.device.id}});
    put(entry, "numa_node", card.numa_node);
    put(entry, "pcie_generation", card.pcie_generation);
    put(entry, "pcie_width", card.pcie_width);
    put(entry, "max_pcie_width", card.max_pcie_width);
    for (std::size_t to = 0; to < topology.cards.size(); ++to) {
      if (from == to) continue;
      const Topology::Link& link = topology.links[from][to];
      io::Json& pair = links.emplace_back(io::Json{{"from", card.device.id}, {"to", topology.cards[to].device.id}});
      if (link.path) pair["path"] = kPaths[static_cast<std::size_t>(*link.path)].key;
      if (link.nvlinks > 0) pair["nvlinks"] = link.nvlinks;
      if (link.peer_access) pair["peer_access"] = *link.peer_access;
    }
  }
  return {{"cards", std::move(cards)}, {"links", std::move(links)}};
}

}  // namespace gpubench::devices
