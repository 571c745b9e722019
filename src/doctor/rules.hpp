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

namespace gpubench::doctor {

struct Passed {
  std::string detail;
};

// Thrown by a rule, or for it, when something that it needs is not known.
struct NotChecked {
  std::string why;
};

// A finding's id and device are filled in from the rule.
using Verdict = std::variant<Passed, results::Finding>;

// One card, or the host, as a rule sees it.
class Subject {
 public:
  // `facts_name` is the device's id, "host" or "software".
  Subject(const results::ResultFile& result_file, const DeviceInfo& examined, std::string_view facts_name);

  const results::ResultFile& file;
  const DeviceInfo& device;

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
  Subject about(std::string_view facts_name) const { return {file, device, facts_name}; }

 private:
  const Params* facts_ = nullptr;
};

struct Rule {
  std::string_view id;
  Verdict (*judge)(const Subject&);
  bool needs_working_card = true;
};

// For each card.
std::span<const Rule> identity_rules();
std::span<const Rule> card_rules();
std::span<const Rule> link_rules();
std::span<const Rule> feeding_rules();  // Whether the host keeps up with it.
// For the machine.
std::span<const Rule> host_rules();
std::span<const Rule> software_rules();

Verdict judge_probes(const Subject& subject);
Verdict judge_expectation(const Subject& subject);

inline bool stopped_by_heat(const Result& probe) { return probe.reason.starts_with("poor cooling"); }

// How far `seen` falls short of `expected`, from 0 to 100.
double shortfall_percent(double seen, double expected);
// "about 35% of the card's speed"
std::string about_percent(double percent, std::string_view of_what);

}  // namespace gpubench::doctor
