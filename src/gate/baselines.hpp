// The earlier runs that a device is compared with. Runners come in pools, so cards match by model, memory and API.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "results/teams.hpp"

namespace gpubench::gate {

// The files, and those that end in .json anywhere under the folders, but for `current` if a folder holds it.
// Throws BadInput for a folder that has none.
std::vector<std::string> baseline_paths(const std::vector<std::string>& given, const std::string& current = "");
// Oldest first.
std::vector<results::ResultFile> load_baselines(const std::vector<std::string>& paths);
bool hold_only_the_cpu(const std::vector<results::ResultFile>& baselines);  // False if there are none.

// One device's part of a file.
struct CardRun {
  const results::ResultFile* file = nullptr;
  const DeviceInfo* device = nullptr;
};
using CardRuns = std::vector<CardRun>;

// "2026-03-04"
std::string_view date_of(const results::ResultFile& file);
// "Tesla P40 with 24.0 GiB"
std::string card_text(const DeviceInfo& device);

// What is not known, as zero, matches any size.
bool is_same_memory(std::int64_t a, std::int64_t b);
bool is_same_card(const DeviceInfo& a, const DeviceInfo& b);
// In the same order, which decides who sends to whom and who holds which layers.
bool is_same_team(const results::Devices& a, const results::Devices& b);

// Those of the same card. If there is none: all of its API with `allow_different_card`, and otherwise BadInput.
CardRuns baselines_for(const DeviceInfo& device, const std::vector<results::ResultFile>& files,
                       bool allow_different_card);

}  // namespace gpubench::gate
