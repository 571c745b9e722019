// From facts to findings.
#pragma once

#include <vector>

#include "results/result_file.hpp"

namespace gpubench::doctor {

// The file's facts with what every rule makes of them and of its results. It looks at nothing else.
results::Diagnosis diagnose(const results::ResultFile& file);

bool has_fault(const results::Diagnosis& diagnosis);

// Measurements that differ by more than noise, the largest ratio first, and then the settings that differ. `saved`
// may be any result file. Each card is set beside the saved one with its id, or else the first.
std::vector<results::Difference> differences(const results::ResultFile& here, const results::ResultFile& saved);

}  // namespace gpubench::doctor
