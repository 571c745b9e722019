// Can the card be used, is it what it claims to be, and is it as fast as others of its kind?
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cards/card_table.hpp"
#include "cards/names.hpp"
#include "cards/normality.hpp"
#include "doctor/rules.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/rates.hpp"

namespace gpubench::doctor {
namespace {

constexpr double kGiB = 1 << 30;

std::string names_of(const std::vector<const cards::Card*>& rows) {
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(), &cards::Card::name);
  return io::joined(names, " or ");
}

std::string hardware_of(const DeviceInfo& device) {
  return fmt::format("{} SMs and {}", device.sm_count, io::human_bytes(static_cast<double>(device.memory_bytes)));
}

std::string driver_for(const std::vector<const cards::Card*>& rows) {
  const int capability = rows.empty() ? 0 : rows.front()->compute_capability;
  if (capability == 0) return "NVIDIA's driver, release 525 or newer (580 is the last for cards before Turing)";
  if (capability < 50) return "NVIDIA's driver, release 470, the last for this card; gpubench cannot run on it";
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
  results::Finding finding{
      .severity = results::Severity::fault,
      .summary = "The card cannot be used",
      .evidence = fmt::format("the PCI bus shows {} at {}, but CUDA cannot open it",
                              rows.empty() ? subject.device.name : names_of(rows), subject.device.pci_address),
      .cost = "the whole card",
      .cost_percent = 100,
      .remedy = *problem};
  if (holder == "nvidia") return finding;
  finding.summary = "NVIDIA's driver is not loaded for the card";
  finding.evidence += holder == "none" ? ": no driver holds it" : fmt::format(": the {} driver holds it", holder);
  finding.remedy = fmt::format("{} {}, and reboot. With Secure Boot on, the module must be signed",
                               holder == "none" ? "install" : fmt::format("take the card from {} and install", holder),
                               driver_for(rows));
  return finding;
}

// "SMs: 6, not 28", for each figure that is not the row's.
std::vector<std::string> departures(const DeviceInfo& device, const cards::Card& row) {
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
  const cards::Card& row =
      **std::ranges::min_element(claimed, {}, [&](const cards::Card* it) { return departures(device, *it).size(); });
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
  return results::Finding{
      .severity = certain ? results::Severity::fault : results::Severity::warning,
      .summary = certain ? "The card is not what its name claims" : "The card differs from the table's for its name",
      .evidence = fmt::format("it calls itself {} and has {}", device.name, io::joined(found, "; ")),
      .cost = certain ? "you do not have the card that is named" : "it may be a rarer variant, or have been altered",
      .cost_percent = certain ? 100 : lost,
      .remedy = certain ? "return it: its firmware has been relabelled"
                        : "compare these figures with what the seller stated, and run `gpubench burn`"};
}

Verdict slice(const Subject& subject) {
  const DeviceInfo& device = subject.device;
  if (!device.mig && !subject.is("vgpu"))
    return Passed{subject.text("vgpu") ? "not a MIG slice or a vGPU" : "not a MIG slice"};
  results::Finding finding{.severity = results::Severity::warning,
                           .summary = device.mig ? "This is a MIG slice, not a whole card"
                                                 : "This is a vGPU, which may share its card with other machines",
                           .evidence = fmt::format("{} has {}", device.name, hardware_of(device)),
                           .cost = "a share of the card's time and memory",
                           .cost_percent = 50,
                           .remedy = device.mig
                                         ? "ask for the whole card; its owner turns MIG off with `nvidia-smi -mig 0`"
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

Verdict speed(const Subject& subject) {
  if (subject.probes().empty()) throw NotChecked{"its probes did not run"};
  const cards::Normality normality = cards::judge_normality(subject.device, subject.file.results);
  if (normality.verdict == cards::Normality::Verdict::unknown) {
    const std::string_view why = std::string_view(normality.line).substr(normality.line.rfind(": ") + 2);
    throw NotChecked{std::string(why.substr(0, why.size() - 1))};
  }
  std::vector<std::string> rates;
  double lost = 0;
  for (const cards::Normality::Evidence& seen : normality.evidence) {
    rates.push_back(fmt::format("{} {} {} (about {} expected)", seen.what, results::rate_text(seen.rate), seen.unit,
                                results::rate_text(seen.expected)));
    if (seen.rate < seen.floor) lost = std::max(lost, shortfall_percent(seen.rate, seen.expected));
  }
  if (normality.verdict == cards::Normality::Verdict::normal) return Passed{io::joined(rates)};
  return results::Finding{
      .severity = lost >= 50 ? results::Severity::fault : results::Severity::warning,
      .summary = "The card is slower than others of its model",
      .evidence = io::joined(rates),
      .cost = about_percent(lost, "the card's speed"),
      .cost_percent = lost,
      .remedy =
          "mend its other findings first. If there are none, undo locked clocks (`nvidia-smi -rgc`, `-rmc`) "
          "and try another machine"};
}

}  // namespace

// --expect, which is saved as a fact of the host.
Verdict judge_expectation(const Subject& subject) {
  const std::vector<const cards::Card*> wanted =
      cards::cards_matching(cards::builtin_cards(), subject.about("host").needed_text("expected_card"));
  const DeviceInfo& device = subject.device;
  // Without a driver, the PCI id is all there is to go by.
  const bool unopened = device.sm_count == 0;
  const std::vector<const cards::Card*> present = unopened ? subject.cards_by_pci_id() : std::vector{subject.card()};
  if (device.is_gpu() && unopened && present.empty())
    throw NotChecked{"the card cannot be opened, and the table lacks its PCI id"};
  const auto match = std::ranges::find_first_of(present, wanted);
  if (match != present.end() && !subject.is("vgpu"))
    return Passed{
        fmt::format("{} the {}'s", unopened ? "its PCI id is" : "its name, SMs and memory are", (*match)->name)};

  std::vector<std::string> paid_for(wanted.size());
  std::ranges::transform(wanted, paid_for.begin(), [](const cards::Card* row) {
    return fmt::format("{} ({} SMs, {:g} GiB)", row->name, row->sm_count, row->memory_gib);
  });
  const std::string seen = !device.is_gpu() ? "no NVIDIA card"
                           : unopened       ? names_of(present)
                                            : fmt::format("{} with {}", device.name, hardware_of(device));
  return results::Finding{.severity = results::Severity::fault,
                          .summary = "This is not the card that was expected",
                          .evidence = fmt::format("found {}; expected {}", seen, io::joined(paid_for, " or ")),
                          .cost = "you do not have the card that was paid for",
                          .cost_percent = 100,
                          .remedy = device.is_gpu()
                                        ? "save this with -o, and show it to the seller or provider"
                                        : "check the card's seating and power cables, and turn on Above 4G Decoding "
                                          "in the firmware; a container or VM must be given the card"};
}

Verdict judge_probes(const Subject& subject) {
  const std::vector<const Result*> probes = subject.probes();
  std::vector<std::string> failures;
  std::size_t measured = 0;
  for (const Result* probe : probes) {
    measured += probe->status == Status::ok ? 1 : 0;
    if (probe->status == Status::failed && !stopped_by_heat(*probe))
      failures.push_back(fmt::format("{}: {}", probe->id, probe->reason));
  }
  if (failures.empty() && measured == 0) throw NotChecked{"no probe was measured"};
  if (failures.empty()) return Passed{io::counted(measured, "probe") + " gave the right answers"};
  return results::Finding{
      .severity = results::Severity::fault,
      .summary = fmt::format("{} of {} failed", failures.size(), io::counted(probes.size(), "probe")),
      .evidence = failures.front(),
      .cost = "results from this device cannot be trusted",
      .cost_percent = 100,
      .remedy =
          "undo any overclock and run `gpubench burn`. If that is clean and other programs work, report "
          "this as a bug in gpubench"};
}

std::span<const Rule> identity_rules() {
  static constexpr std::array kRules{Rule{"usable", usable, false}, Rule{"identity", identity}, Rule{"slice", slice},
                                     Rule{"probes", judge_probes}, Rule{"speed", speed}};
  return kRules;
}

}  // namespace gpubench::doctor
