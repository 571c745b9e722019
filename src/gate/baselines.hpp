// The earlier runs that a device is held against. Runners come in pools, so cards match by model and memory.
#pragma once

#include <string>
#include <vector>

#include "results/teams.hpp"

namespace gpubench::gate {

// The files, and those that end in .json anywhere under the folders, but for `current` if a folder holds it.
// Throws BadInput for a folder that has none.
std::vector<std::string> baseline_paths(const std::vector<std::string>& given, const std::string& current = "");
// Oldest first.
std::vector<results::ResultFile> load_baselines(const std::vector<std::string>& paths);

struct Baseline {
  const results::ResultFile* file = nullptr;
  const DeviceInfo* device = nullptr;
};

// In the same order, which decides who sends to whom and who holds which layers.
bool is_same_team(const results::Devices& a, const results::Devices& b);

// Those of the same card. If there is none: all of them with `allow_different_card`, and otherwise BadInput.
std::vector<Baseline> baselines_for(const DeviceInfo& device, const std::vector<results::ResultFile>& files,
                                    bool allow_different_card);

// What differs, the likeliest cause of a slowdown first: "driver: 550.54 -> 580.65".
std::vector<std::string> setup_changes(const Baseline& before, const results::ResultFile& file,
                                       const DeviceInfo& device);
std::vector<std::string> case_changes(const Result& before, const Result& now);

}  // namespace gpubench::gate
