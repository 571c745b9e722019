// From one entry of a suite to its checked cases.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/params.hpp"
#include "gpubench/workload.hpp"

namespace gpubench::suite {

inline constexpr std::size_t kMaxCases = 10'000;

// A key as it was written, with one value or a sweep of them.
struct Setting {
  std::string key;
  std::vector<std::string> values;
};
using Settings = std::vector<Setting>;

// Keys that any entry may have, and that reach `check` through the result's params. Each is a number above zero.
struct GateKey {
  std::string_view name, help;
};
inline constexpr GateKey kGateKeys[] = {
    {"threshold", "Percent by which the case may slow down before `check` fails it"},
    {"floor", "The worst headline figure that `check` accepts, whatever the baseline"}};

// These throw BadInput, with the nearest valid spelling.
const Workload& workload_named(std::string_view name);
void require_known_defaults(const Settings& defaults);

// Puts the parameters in the order of their declarations, and spells the id from them.
void renew_id(Case& benchmark);
// Everything about a case, as one text.
std::string fingerprint(const Case& benchmark);

// One workload with its settings, and the defaults whose keys it has and the entry lacks. Throws BadInput.
class Sweep {
 public:
  // The settings must outlive the sweep. A key "workload" among them is passed over.
  Sweep(const Workload& workload, const Settings& own, const Settings& defaults);

  // Without expanding it. Stops counting just past kMaxCases.
  std::size_t size() const;
  // The most memory that one of its cases takes for words and free text, of which each has a copy.
  std::size_t text_bytes() const;
  // Every combination, with the last key changing fastest.
  std::vector<Case> cases(const std::filesystem::path& folder) const;

 private:
  struct Axis {
    std::string name;
    const Setting* setting = nullptr;
    bool is_default = false;
    bool is_words = false;  // Its values are one list, and no sweep.
  };
  std::vector<Value> values_of(const Axis& axis, const std::filesystem::path& folder) const;

  const Workload* workload_;
  std::vector<Axis> axes_;
};

}  // namespace gpubench::suite
