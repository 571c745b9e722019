// What `doctor` and `inspect` add to a result file (docs/doctor.md).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpubench/params.hpp"

namespace gpubench::results {

// Only a fault makes the exit status 1.
enum class Severity : std::uint8_t { fault, warning, note };

// What `inspect` ends in.
enum class Verdict : std::uint8_t { keep, return_card, fix_host, undecided };

// What is at fault: the card itself, a card that is not what it was said to be, the machine around it, or any of them.
enum class Blame : std::uint8_t { card, identity, host, unclear };

struct Finding {
  std::string id;
  std::string device;  // Empty for the host and its software.
  Severity severity = Severity::note;
  std::string summary;
  std::string evidence;                // What was seen, against what was expected.
  std::string cost;                    // In words.
  std::optional<double> cost_percent;  // The estimated share of the machine's worth that is lost, which ranks it.
  std::string remedy;
  Blame blame = Blame::unclear;
};

// What was seen by a check that passed, or why one could not be made.
struct Check {
  std::string id, device, detail;
};

// Between this machine and a saved one.
struct Difference {
  std::string what, device, here, there;
  std::optional<double> relative_speed;  // Of a measurement: under 1 if this machine is the slower.
};

struct Diagnosis {
  std::map<std::string, Params, std::less<>> facts;  // By "host", "software" or a device's id.
  std::vector<Finding> findings;                     // Faults, warnings, notes; of each, the costliest first.
  std::vector<Check> passed, not_checked;
  std::vector<Difference> differences;  // The largest first.
};

}  // namespace gpubench::results
