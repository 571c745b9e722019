// What `gemm` and `gemm-search` share.
#pragma once

#include <vector>

#include "gpubench/workload.hpp"
#include "graph/describe.hpp"

namespace gpubench {

// `dtype` and `accumulate`.
std::vector<Parameter> gemm_type_parameters();
void resolve_accumulator(Case& benchmark);

Job gemm_job(const Case& benchmark, const MatmulSize& size, const DeviceInfo& device);

}  // namespace gpubench
