// The way between the host and the card.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "results/rates.hpp"
#include "rules/rules.hpp"

namespace gpubench::rules {
namespace {

// A training job spends only part of its time on the link.
constexpr double kLinkShareOfJob = 0.4;

struct Link {
  int generation = 0, width = 0;

  // Each way, after line coding.
  double gbps() const {
    return width * (generation <= 2 ? 0.25 * generation : 0.985 * (1 << (std::min(generation, 7) - 3)));
  }
  std::string text() const {
    return fmt::format("Gen {} x{} ({} GB/s)", generation, width, results::rate_text(gbps()));
  }
};

const Result& copy_probe(const Subject& subject, std::string_view kind) {
  if (subject.device.integrated) throw NotChecked{"the GPU shares the host's memory and has no link"};
  return subject.probe("bandwidth", {kind});
}

// An idle link slows down to save power, so only a reading during a transfer counts.
Link loaded_link(const Subject& subject) {
  const Result& copy = copy_probe(subject, "kind=h2d");
  const Telemetry seen = copy.telemetry.value_or(Telemetry{});
  if (seen.pcie_generation.value_or(0) < 1 || !seen.pcie_width) throw NotChecked{"the link's state is not reported"};
  const Link link{*seen.pcie_generation, *seen.pcie_width};
  if (results::headline_of(copy) > 1.1 * link.gbps())
    throw NotChecked{"copies are faster than the PCIe link that is reported, so they take another way"};
  return link;
}

std::string link_remedy(const Subject& subject, Link link, Link card) {
  const double slot_width = subject.number("slot_pcie_width").value_or(card.width);
  const double slot_generation = subject.number("max_pcie_generation").value_or(card.generation);
  if (link.width < std::min<double>(card.width, slot_width)) {
    return "reseat the card, take out any riser or adapter, and see whether another card or an M.2 drive shares the "
           "slot's lanes";
  }
  if (link.width < card.width)
    return fmt::format("the slot has {:.0f} lanes: move the card to a full one, usually the nearest to the processor",
                       slot_width);
  if (link.generation < slot_generation) return "set the slot's speed to Auto in the firmware, and take out any riser";
  return fmt::format("the slot stops at Gen {:.0f}, so only another slot or board helps", slot_generation);
}

Verdict pcie_link(const Subject& subject) {
  const Link link = loaded_link(subject);
  const cards::Card* row = subject.card();
  const auto capability = [&](int listed, std::optional<double> reported) {
    return listed > 0 ? listed : static_cast<int>(reported.value_or(0));
  };
  const Link card{
      std::max(link.generation,
               capability(row != nullptr ? row->pcie_gen : 0,
                          std::max(subject.number("card_pcie_generation"), subject.number("max_pcie_generation")))),
      std::max(link.width, capability(row != nullptr ? row->pcie_lanes : 0, subject.number("max_pcie_width")))};
  const std::string evidence = fmt::format("{} under load; the card can do {}", link.text(), card.text());
  const double lost = shortfall_percent(link.gbps(), card.gbps());
  if (lost == 0) return Passed{evidence};
  const bool crippled = link.gbps() < 2.5;
  return Finding{
      .severity = crippled                                          ? Severity::fault
                  : link.gbps() < 5 || link.width * 4 <= card.width ? Severity::warning
                                                                    : Severity::note,
      .summary = link.width < card.width ? "The PCIe link is narrower than the card's"
                                         : "The PCIe link is slower than the card's",
      .evidence = evidence,
      .cost = about_percent(
          lost,
          "the speed of loading models and batches, and of multi-GPU training; work within the card is not slowed"),
      .cost_percent = lost * (link.gbps() < 5 ? kLinkShareOfJob : kLinkShareOfJob / 4),
      .remedy = link_remedy(subject, link, card)};
}

Verdict transfers(const Subject& subject) {
  constexpr double kUsualEfficiency = 0.8, kLeastEfficiency = 0.45;
  const double in = results::headline_of(copy_probe(subject, "kind=h2d")),
               out = results::headline_of(copy_probe(subject, "kind=d2h"));
  const Link link = loaded_link(subject);
  const std::string evidence =
      fmt::format("{} GB/s to the card and {} back; about {} expected of this link", results::rate_text(in),
                  results::rate_text(out), results::rate_text(kUsualEfficiency * link.gbps()));
  if (std::min(in, out) >= kLeastEfficiency * link.gbps()) return Passed{evidence};
  const double lost = shortfall_percent(std::min(in, out), kUsualEfficiency * link.gbps());
  return Finding{.severity = Severity::warning,
                 .summary = "Copies are slower than the link allows",
                 .evidence = evidence,
                 .cost = about_percent(lost, "the speed of loading models and batches"),
                 .cost_percent = lost * kLinkShareOfJob,
                 .remedy =
                     "look for slow host memory, a far NUMA node, or a narrower link upstream (`lspci -tv`): a switch, "
                     "Thunderbolt or the chipset"};
}

Verdict pcie_replays(const Subject& subject) {
  constexpr double kHarmless = 10;  // A change of the link's speed can cause a few.
  const double during = subject.needed_number("new_pcie_replays");
  const std::string evidence =
      fmt::format("{:.0f} during the probes, {:.0f} in all", during, subject.needed_number("pcie_replays"));
  if (during <= kHarmless) return Passed{evidence};
  return Finding{
      .severity = Severity::warning,
      .summary = "The link garbles packets and sends them again",
      .evidence = evidence + "; a sound link has next to none",
      .cost = "slower copies, and the card may drop off the bus",
      .cost_percent = 25,
      .remedy =
          "reseat the card, clean its contacts and replace any riser; or choose a lower generation in the firmware"};
}

Verdict numa(const Subject& subject) {
  const std::optional<double> node = subject.number("numa_node");
  if (!node) throw NotChecked{"the host gives the card no NUMA node"};
  const bool far_cpus = subject.text("may_use_near_cpus") == "false";
  if (!far_cpus && subject.text("may_use_near_memory") != "false")
    return Passed{fmt::format("the card is on node {:.0f}, which this process may use", *node)};
  return Finding{
      .severity = Severity::warning,
      .summary = "Programs run far from the card",
      .evidence = fmt::format("the card is on NUMA node {:.0f}, and this process may use none of that node's {}", *node,
                              far_cpus ? "processors" : "memory"),
      .cost = "every copy and launch crosses between sockets",
      .cost_percent = 10,
      .remedy = fmt::format("run jobs under `numactl -N {0:.0f} -m {0:.0f}`, or give the container that node", *node)};
}

Verdict iommu(const Subject& subject) {
  const std::string mode = subject.needed_text("iommu");
  const int cards = card_count(subject.file);
  if (mode != "translating") return Passed{mode};
  if (cards < 2 || subject.file.host.virtualisation.starts_with("vm"))
    return Passed{"it translates addresses, which matters only between cards"};
  return Finding{.severity = Severity::note,
                 .summary = "The IOMMU stands between the cards",
                 .evidence = fmt::format(
                     "it translates the addresses of a machine with {} cards; passthrough was expected", cards),
                 .cost = "copies from card to card over PCIe may be slow, hang or be corrupt",
                 .cost_percent = 5,
                 .remedy = "for multi-GPU jobs, boot with iommu=pt, or turn the IOMMU off in the firmware"};
}

}  // namespace

std::span<const Rule> link_rules() {
  static constexpr std::array kRules{Rule{"pcie_link", pcie_link}, Rule{"transfers", transfers},
                                     Rule{"pcie_replays", pcie_replays}, Rule{"numa", numa}, Rule{"iommu", iommu}};
  return kRules;
}

}  // namespace gpubench::rules
