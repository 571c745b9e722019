// What `doctor` checks of NVIDIA's cards and software alone.
#pragma once

#include <span>
#include <string>

#include "rules/rules.hpp"

namespace gpubench::nvidia {

const rules::Vendor& vendor();

std::span<const rules::Rule> software_rules();

// Values of the fact "nvml".
inline constexpr const char *kNvmlWorking = "working", *kNvmlMissing = "missing", *kNvmlMismatch = "version mismatch";

// The variables that change how programs use a card, as "NAME=value" joined by spaces.
std::string notable_environment();

}  // namespace gpubench::nvidia
