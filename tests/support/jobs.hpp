// Cases and jobs from the words that follow `gpubench run`, such as "gemm size=64".
#pragma once

#include <string>

#include "gpubench/workload.hpp"

namespace gpubench::testing {

// Throws BadInput.
Case case_of(const std::string& words);
// For a device with no cache that convolves channels last, or for the backend's.
Job job_of(const std::string& words, const Backend* backend = nullptr);

}  // namespace gpubench::testing
