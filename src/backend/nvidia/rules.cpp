// Can the card be used, is it what it claims to be, and what do its settings and the driver's records say?
#include "backend/nvidia/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "cards/card_table.hpp"
#include "cards/names.hpp"
#include "io/text.hpp"
#include "system/system_files.hpp"

namespace gpubench::nvidia {
namespace {

using namespace rules;

std::string driver_for(const std::vector<const cards::Card*>& rows) {
  const int capability = rows.empty() ? 0 : rows.front()->compute_capability;
  if (capability == 0) return "NVIDIA's driver, release 525 or newer (580 is the last for cards before Turing)";
  if (capability < 50) return "NVIDIA's driver, release 470, the last for this card, with which it runs through Vulkan";
  if (capability < 75)
    return "NVIDIA's driver, release 580 (the last for this card), with the proprietary kernel module";
  return capability < 100 ? "NVIDIA's driver, release 580 or newer"
                          : "NVIDIA's driver, release 580 or newer, with the open kernel module";
}

Verdict usable(const Subject& subject) {
  const std::optional<std::string> problem = subject.text("problem");
  if (!problem) return Passed{fmt::format("CUDA sees it at {}", subject.device.pci_address)};
  const std::vector<const cards::Card*> rows = subject.cards_by_pci_id();
  const std::string holder = subject.text("kernel_driver").value_or("nvidia");
  Finding finding{
      .severity = Severity::fault,
      .summary = "The card cannot be used",
      .evidence = fmt::format("the PCI bus shows {} at {}, but CUDA cannot open it",
                              rows.empty() ? subject.device.name : names_of(rows), subject.device.pci_address),
      .cost = "the whole card",
      .cost_percent = 100,
      .remedy = *problem};
  if (holder == "nvidia") return finding;
  finding.blame = Blame::host;
  finding.summary = "NVIDIA's driver is not loaded for the card";
  finding.evidence += holder == "none" ? ": no driver holds it" : fmt::format(": the {} driver holds it", holder);
  finding.remedy = fmt::format("{} {}, and reboot. With Secure Boot on, the module must be signed",
                               holder == "none" ? "install" : fmt::format("take the card from {} and install", holder),
                               driver_for(rows));
  return finding;
}

// "SMs: 6, not 28", for each figure that is not the row's.
std::vector<std::string> departures(const DeviceInfo& device, const cards::Card& row) {
  constexpr double kGiB = 1 << 30;
  std::vector<std::string> found;
  const auto compare = [&](std::string_view field, std::string_view what, double seen, double expected, double lowest,
                           double highest) {
    if (seen <= 0 || expected <= 0 || cards::lists(row.unconfirmed, field)) return;
    if (seen < lowest * expected || seen > highest * expected)
      found.push_back(fmt::format("{} {:.4g}, not {:.4g}", what, seen, expected));
  };
  compare("compute_capability", "compute capability", device.compute_capability / 10.0, row.compute_capability / 10.0,
          1, 1);
  compare("sm_count", "SMs", device.sm_count, row.sm_count, 1, 1);
  // ECC and the driver take some of the memory, and cards with HBM keep some of the bus in reserve.
  compare("memory_gib", "GiB of memory", static_cast<double>(device.memory_bytes) / kGiB, row.memory_gib, 0.85, 1.05);
  compare("bus_width_bits", "bits of memory bus", device.bus_width_bits, row.bus_width_bits, 0.9, 1.1);
  return found;
}

Verdict identity(const Subject& subject) {
  const DeviceInfo& device = subject.device;
  if (device.mig || subject.is("vgpu")) throw NotChecked{"it is a slice of a card"};
  const std::vector<const cards::Card*> claimed = cards::cards_with_driver_name(device.name),
                                        by_id = subject.cards_by_pci_id();
  if (claimed.empty()) throw NotChecked{"it is not in the card table, which is no fault"};
  // A card whose memory a workshop has changed is worth a warning, though the table knows the modification.
  const cards::Card& row = **std::ranges::min_element(
      claimed, {}, [&](const cards::Card* it) { return std::pair(it->modified, departures(device, *it).size()); });
  std::vector<std::string> found = departures(device, row);
  const bool other_id = !by_id.empty() && std::ranges::none_of(by_id, [&](const cards::Card* it) {
    return model_of(*it) == cards::model_of(row);
  });
  if (other_id)
    found.push_back(fmt::format("PCI id {}, which is the {}'s", *subject.text("pci_device_id"), names_of(by_id)));
  if (found.empty())
    return Passed{fmt::format("{}: {}, and a {}-bit bus", row.name, hardware_of(device), device.bus_width_bits)};

  // One name can cover variants that the table lacks, but never two generations, nor another model's id.
  const bool certain = other_id || device.compute_capability != row.compute_capability ||
                       (!by_id.empty() && device.sm_count < row.sm_count);
  const double lost = std::max(shortfall_percent(device.sm_count, row.sm_count),
                               shortfall_percent(device.bus_width_bits, row.bus_width_bits));
  return Finding{
      .severity = certain ? Severity::fault : Severity::warning,
      .summary = certain ? "The card is not what its name claims" : "The card differs from the table's for its name",
      .evidence = fmt::format("it calls itself {} and has {}", device.name, io::joined(found, "; ")),
      .cost = certain ? "you do not have the card that is named" : "it may be a rarer variant, or have been altered",
      .cost_percent = certain ? 100 : lost,
      .remedy = certain ? "return it: its firmware has been relabelled"
                        : "compare these figures with what the seller stated, and run `gpubench burn`",
      .blame = certain ? Blame::identity : Blame::unclear};
}

Verdict slice(const Subject& subject) {
  const DeviceInfo& device = subject.device;
  if (!device.mig && !subject.is("vgpu"))
    return Passed{subject.text("vgpu") ? "not a MIG slice or a vGPU" : "not a MIG slice"};
  Finding finding{.severity = Severity::warning,
                  .summary = device.mig ? "This is a MIG slice, not a whole card"
                                        : "This is a vGPU, which may share its card with other machines",
                  .evidence = fmt::format("{} has {}", device.name, hardware_of(device)),
                  .cost = "a share of the card's time and memory",
                  .cost_percent = 50,
                  .remedy = device.mig ? "ask for the whole card; its owner turns MIG off with `nvidia-smi -mig 0`"
                                       : "ask for a card that is passed through whole"};
  std::vector<const cards::Card*> whole =
      cards::cards_with_driver_name(device.name.substr(0, device.name.find(" MIG ")));
  if (whole.empty()) whole = subject.cards_by_pci_id();
  if (whole.empty()) return finding;
  finding.evidence +=
      fmt::format("; a whole {} has {} SMs and {:g} GiB", whole[0]->name, whole[0]->sm_count, whole[0]->memory_gib);
  if (device.mig) {
    finding.cost_percent = shortfall_percent(device.sm_count, whole[0]->sm_count);
    finding.cost = about_percent(*finding.cost_percent, "the card's speed");
  }
  return finding;
}

Verdict application_clocks(const Subject& subject) {
  const double core = subject.needed_number("application_sm_clock_mhz"),
               usual_core = subject.needed_number("default_sm_clock_mhz");
  const double memory = subject.needed_number("application_memory_clock_mhz"),
               usual_memory = subject.needed_number("default_memory_clock_mhz");
  const std::string evidence = fmt::format("core {:.0f} MHz (default {:.0f}), memory {:.0f} MHz (default {:.0f})", core,
                                           usual_core, memory, usual_memory);
  const double lost = std::max(shortfall_percent(core, usual_core), shortfall_percent(memory, usual_memory));
  if (lost < 2) return Passed{evidence};
  return Finding{.severity = Severity::warning,
                 .summary = "The application clocks are set below their defaults",
                 .evidence = evidence,
                 .cost = about_percent(lost, "the card's speed"),
                 .cost_percent = lost,
                 .remedy = "as root, run `nvidia-smi -rac`"};
}

Verdict retired_memory(const Subject& subject) {
  constexpr double kMostRetiredPages = 60;  // The card's table holds 64.
  const std::optional<double> rows = subject.number("remapped_rows");
  const double count = rows ? *rows : subject.needed_number("retired_pages");
  const bool exhausted = subject.is("remapping_failed") || (!rows && count >= kMostRetiredPages),
             pending = subject.is("repair_pending");
  const std::string evidence = io::counted(static_cast<std::size_t>(count), rows ? "remapped row" : "retired page");
  if (count == 0 && !exhausted && !pending) return Passed{evidence};
  if (exhausted) {
    return Finding{.severity = Severity::fault,
                   .summary = "The card can set no more bad memory aside",
                   .evidence = evidence + (rows ? ", and a remapping failed" : " of the 64 that it has room for"),
                   .cost = "jobs crash or give wrong results",
                   .cost_percent = 100,
                   .remedy = "return or replace the card"};
  }
  return Finding{
      .severity = pending ? Severity::warning : Severity::note,
      .summary = pending ? "Bad memory is still in use, waiting to be set aside" : "Some bad memory has been set aside",
      .evidence = evidence + "; a new card has none",
      .cost = pending ? "a job may meet the bad memory and crash" : "nothing, unless the number grows",
      .cost_percent = pending ? 50 : 0,
      .remedy = pending ? "reboot, or reset the card as root with `nvidia-smi -r`"
                        : "run `gpubench burn`, and see that the number stays the same"};
}

Verdict xid(const Subject& subject) {
  struct Meaning {
    const char* text;
    Severity severity;
    Blame blame = Blame::unclear;
  };
  static const std::map<std::string, Meaning> meanings = {
      {"13", {"a program's fault", Severity::note}},
      {"31", {"a program's bad address", Severity::note}},
      {"43", {"a program's fault", Severity::note}},
      {"45", {"a program was killed", Severity::note}},
      {"48", {"uncorrectable ECC error", Severity::fault, Blame::card}},
      {"63", {"memory was set aside", Severity::warning, Blame::card}},
      {"64", {"memory could not be set aside", Severity::fault, Blame::card}},
      {"74", {"NVLink error", Severity::fault}},
      {"79", {"fell off the bus", Severity::fault}},
      {"94", {"contained ECC error", Severity::warning, Blame::card}},
      {"95", {"uncontained ECC error", Severity::fault, Blame::card}}};
  const std::optional<std::string> fresh = subject.text("new_xids"), logged = subject.text("logged_xids");
  if (!fresh && !logged && !subject.is("lost"))
    throw NotChecked{"the driver sends no events, and the kernel's log is not readable"};
  std::vector<std::string> numbers = io::split(fmt::format("{} {} {}", fresh.value_or(""), logged.value_or(""),
                                                           subject.is("lost") ? "79" : ""),
                                               ' '),
                           events;
  Meaning worst{"", Severity::note};
  for (const std::string& number : std::set(numbers.begin(), numbers.end())) {
    if (number.empty()) continue;
    const Meaning meaning =
        meanings.contains(number) ? meanings.at(number) : Meaning{"see NVIDIA's Xid catalog", Severity::warning};
    events.push_back(fmt::format("Xid {} ({})", number, meaning.text));
    if (std::pair(meaning.severity, meaning.blame) < std::pair(worst.severity, worst.blame)) worst = meaning;
  }
  if (events.empty())
    return Passed{logged ? "none in the kernel's log" : "none during the probes; the kernel's log is not readable"};
  if (worst.severity == Severity::note) return Passed{io::joined(events) + ", which the card is not to blame for"};
  return Finding{.severity = worst.severity,
                 .summary = "The driver has reported errors of the card",
                 .evidence = io::joined(events) + "; a sound card has none",
                 .cost = "jobs may crash",
                 .cost_percent = worst.severity == Severity::fault ? 100 : 30,
                 .remedy =
                     "reseat the card, check its power and cooling, reboot and run `gpubench burn`; if they come "
                     "again, return it",
                 .blame = worst.blame};
}

Verdict persistence_mode(const Subject& subject) {
  return Passed{subject.needed_text("persistence_mode") == "true"
                    ? "on"
                    : "off, so an idle card may take seconds to start (`nvidia-smi -pm 1` turns it on)"};
}

Verdict compute_mode(const Subject& subject) {
  const std::string mode = subject.needed_text("compute_mode");
  if (mode == "default") return Passed{"any number of programs may use the card"};
  const bool prohibited = mode == "prohibited";
  return Finding{
      .severity = prohibited ? Severity::fault : Severity::note,
      .summary = prohibited ? "No program may compute on the card" : "Only one program at a time may use the card",
      .evidence = fmt::format("its compute mode is {}, not default", mode),
      .cost = prohibited ? "the whole card" : "a second program fails to start",
      .cost_percent = prohibited ? 100 : 0,
      .remedy = "as root, run `nvidia-smi -c DEFAULT`"};
}

// From "NVRM: Xid (PCI:0000:3b:00): 79, pid=..., name=...". The rest of the line names users' programs.
Params logged_xids(const std::string& log, const DeviceInfo& card) {
  const std::string marker = fmt::format("Xid (PCI:{}", card.pci_address.substr(0, card.pci_address.find('.')));
  std::set<std::string> seen;
  for (std::size_t at = 0; (at = log.find(marker, at)) != std::string::npos; ++at) {
    const std::string line = log.substr(at, 80);
    if (const auto xid = system::leading_integer(line.substr(line.find("):") + 2))) seen.insert(std::to_string(*xid));
  }
  Params facts;
  facts.set("logged_xids", io::joined({seen.begin(), seen.end()}, " "));
  return facts;
}

// A card that cannot be opened may still tell why: its memory, events and mode are looked at regardless.
constexpr std::array kCardRules{Rule{"usable", usable, Blame::unclear, false},
                                Rule{"identity", identity, Blame::unclear},
                                Rule{"slice", slice},
                                Rule{"application_clocks", application_clocks},
                                Rule{"retired_memory", retired_memory, Blame::card, false},
                                Rule{"xid", xid, Blame::unclear, false},
                                Rule{"persistence_mode", persistence_mode},
                                Rule{"compute_mode", compute_mode, Blame::host, false}};

}  // namespace

const Vendor& vendor() {
  static const Vendor nvidia{.card_rules = kCardRules,
                             .software_rules = software_rules(),
                             .read_kernel_log = logged_xids,
                             .set_power_limit = "run `nvidia-smi -pl {:.0f}`",
                             .list_processes = "`nvidia-smi`",
                             .disable_ecc = "`nvidia-smi -e 0`",
                             .reset_clocks = "`nvidia-smi -rgc`, `-rmc`"};
  return nvidia;
}

}  // namespace gpubench::nvidia
