// A rule is a pure function of a result file: its devices, its probes' results and its facts.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cards/card.hpp"
#include "results/result_file.hpp"

namespace gpubench::rules {

using results::Blame;
using results::Finding;
using results::Severity;

struct Vendor;

struct Passed {
  std::string detail;
};

// Thrown by a rule, or for it, when something that it needs is not known.
struct NotChecked {
  std::string why;
};

// A finding's id and device are filled in from the rule, and its blame unless it has set one.
using Verdict = std::variant<Passed, Finding>;

// One card, or the host, as a rule sees it.
class Subject {
 public:
  // `facts_name` is the device's id, "host" or "software".
  Subject(const results::ResultFile& result_file, const DeviceInfo& examined, std::string_view facts_name,
          const Vendor& its_vendor);

  const results::ResultFile& file;
  const DeviceInfo& device;
  const Vendor& vendor;

  // Absent or empty if the fact is not known.
  std::optional<double> number(std::string_view fact) const;
  std::optional<std::string> text(std::string_view fact) const;
  bool is(std::string_view fact) const { return text(fact) == "true"; }
  // These throw NotChecked instead.
  double needed_number(std::string_view fact) const;
  std::string needed_text(std::string_view fact) const;

  std::vector<const Result*> probes() const;
  // The one whose parameters include these "name=value" settings. Throws NotChecked unless it was measured.
  const Result& probe(std::string_view workload, std::initializer_list<std::string_view> settings) const;

  // The device's row in the card table, if everything about it agrees.
  const cards::Card* card() const;
  // The rows that list the device's PCI id.
  std::vector<const cards::Card*> cards_by_pci_id() const;
  Subject about(std::string_view facts_name) const { return {file, device, facts_name, vendor}; }

 private:
  const Params* facts_ = nullptr;
};

struct Rule {
  std::string_view id;
  Verdict (*judge)(const Subject&);
  Blame blame = Blame::host;
  bool needs_working_card = true;
};

// What a driver adds for its cards.
struct Vendor {
  std::span<const Rule> card_rules, software_rules;
  Params (*read_kernel_log)(const std::string& log, const DeviceInfo& card) = nullptr;  // Optional.
  // What the remedies of the common rules tell the user to run. The first is a format for the watts.
  std::string_view set_power_limit = "set it to {:.0f} W", list_processes = "the vendor's tool",
                   disable_ecc = "the vendor's tool", reset_clocks = "with the vendor's tool";
};

// For each card.
std::span<const Rule> probe_rules();
std::span<const Rule> card_rules();
std::span<const Rule> link_rules();
std::span<const Rule> feeding_rules();  // Whether the host keeps up with it.
// For the machine.
std::span<const Rule> host_rules();

Verdict judge_usable(const Subject& subject);  // By the driver's own account of the cause and the remedy.
Verdict judge_probes(const Subject& subject);
Verdict judge_expectation(const Subject& subject);

// Each once, however many APIs drive it.
int card_count(const results::ResultFile& file);
// "Tesla P40 or Tesla P4"
std::string names_of(const std::vector<const cards::Card*>& rows);
// "30 SMs and 23.9 GiB"
std::string hardware_of(const DeviceInfo& device);
// How far `seen` falls short of `expected`, from 0 to 100.
double shortfall_percent(double seen, double expected);
// "about 35% of the card's speed"
std::string about_percent(double percent, std::string_view of_what);

}  // namespace gpubench::rules
