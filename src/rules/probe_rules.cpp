// Is it the card that was expected, are its answers right, and is it as fast as others of its kind?
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cards/card_table.hpp"
#include "cards/names.hpp"
#include "cards/normality.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "rules/rules.hpp"

namespace gpubench::rules {
namespace {

Verdict speed(const Subject& subject) {
  if (subject.probes().empty()) throw NotChecked{"its probes did not run"};
  const cards::Normality normality = cards::judge_normality(subject.device, subject.file.results);
  if (normality.verdict == cards::Normality::Verdict::unknown) throw NotChecked{normality.why_unknown};
  std::vector<std::string> rates;
  double lost = 0;
  for (const cards::Normality::Evidence& seen : normality.evidence) {
    rates.push_back(fmt::format("{} {} {} (about {} expected)", seen.what, results::rate_text(seen.rate), seen.unit,
                                results::rate_text(seen.expected)));
    if (seen.rate < seen.floor) lost = std::max(lost, shortfall_percent(seen.rate, seen.expected));
  }
  if (subject.device.capabilities.own_shaders)
    rates.back() += "; arithmetic is not judged, as gpubench's own shaders may limit it";
  if (normality.verdict == cards::Normality::Verdict::normal) return Passed{io::joined(rates)};
  return Finding{
      .severity = lost >= 50 && !subject.device.capabilities.own_shaders ? Severity::fault : Severity::warning,
      .summary = "The card is slower than others of its model",
      .evidence = io::joined(rates),
      .cost = about_percent(lost, "the card's speed"),
      .cost_percent = lost,
      .remedy = fmt::format(
          "mend its other findings first. If there are none, undo locked clocks ({}) and try another machine",
          subject.vendor.reset_clocks)};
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
  if (device.capabilities.own_shaders && !device.software &&
      (present.front() == nullptr || (device.integrated && device.sm_count_assumed)))
    throw NotChecked{fmt::format("{} does not tell enough to find it in the card table", device.api())};
  const auto match = std::ranges::find_first_of(present, wanted);
  if (match != present.end() && !subject.is("vgpu"))
    return Passed{fmt::format("{} the {}'s",
                              unopened                          ? "its PCI id is"
                              : device.capabilities.own_shaders ? "what its driver reports is"
                                                                : "its name, SMs and memory are",
                              (*match)->name)};

  std::vector<std::string> paid_for(wanted.size());
  std::ranges::transform(wanted, paid_for.begin(), [](const cards::Card* row) {
    return fmt::format("{} ({} {}, {:g} GiB)", row->name, row->sm_count, row->spec_only ? "compute units" : "SMs",
                       row->memory_gib);
  });
  const std::string seen = !device.is_gpu() ? "no card"
                           : unopened       ? names_of(present)
                                            : fmt::format("{} with {}", device.name, hardware_of(device));
  return Finding{.severity = Severity::fault,
                 .summary = "This is not the card that was expected",
                 .evidence = fmt::format("found {}; expected {}", seen, io::joined(paid_for, " or ")),
                 .cost = "you do not have the card that was paid for",
                 .cost_percent = 100,
                 .remedy = device.is_gpu() ? "save this with -o, and show it to the seller or provider"
                                           : "check the card's seating and power cables, and turn on Above 4G Decoding "
                                             "in the firmware; a container or VM must be given the card",
                 .blame = device.is_gpu() && !device.software && !device.mig && !subject.is("vgpu") ? Blame::identity
                                                                                                    : Blame::host};
}

Verdict judge_usable(const Subject& subject) {
  const DeviceInfo& device = subject.device;
  const std::optional<std::string> problem = subject.text("problem");
  if (!problem) return Passed{device.api() + " lists it"};
  const std::vector<const cards::Card*> rows =
      device.sm_count == 0 ? subject.cards_by_pci_id() : std::vector<const cards::Card*>{};
  return Finding{
      .severity = Severity::fault,
      .summary = "The card cannot be used",
      .evidence = fmt::format("{} cannot open the {}{}", device.api(), rows.empty() ? device.name : names_of(rows),
                              device.pci_address.empty() ? "" : " at " + device.pci_address),
      .cost = "the whole card",
      .cost_percent = 100,
      .remedy = *problem,
      .blame = device.sm_count == 0 ? Blame::host : Blame::unclear};
}

Verdict judge_probes(const Subject& subject) {
  const std::vector<const Result*> probes = subject.probes();
  std::vector<std::string> failures;
  std::size_t measured = 0;
  for (const Result* probe : probes) {
    measured += probe->status == Status::ok ? 1 : 0;
    if (probe->status == Status::failed && probe->cause != Cause::overheated)
      failures.push_back(fmt::format("{}: {}", probe->id, probe->reason));
  }
  if (failures.empty() && measured == 0) throw NotChecked{"no probe was measured"};
  if (failures.empty()) return Passed{io::counted(measured, "probe") + " gave the right answers"};
  return Finding{.severity = Severity::fault,
                 .summary = fmt::format("{} of {} failed", failures.size(), io::counted(probes.size(), "probe")),
                 .evidence = failures.front(),
                 .cost = "results from this device cannot be trusted",
                 .cost_percent = 100,
                 .remedy =
                     "undo any overclock and run `gpubench burn`. If that is clean and other programs work, report "
                     "this as a bug in gpubench"};
}

std::span<const Rule> probe_rules() {
  static constexpr std::array kRules{Rule{"probes", judge_probes, Blame::unclear},
                                     Rule{"speed", speed, Blame::unclear}};
  return kRules;
}

}  // namespace gpubench::rules
