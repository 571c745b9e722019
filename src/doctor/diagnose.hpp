// From facts to findings.
#pragma once

#include <vector>

#include "results/result_file.hpp"

namespace gpubench {

// The file's facts with what every rule makes of them and of its results. It looks at nothing else.
Diagnosis diagnose(const ResultFile& file);

bool has_fault(const Diagnosis& diagnosis);

// Measurements that differ by more than noise, the largest ratio first, and then the settings that differ. `saved`
// may be any result file. Each card is set beside the saved one with its id, or else the first.
std::vector<Difference> differences(const ResultFile& here, const ResultFile& saved);

}  // namespace gpubench
