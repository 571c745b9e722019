// What `gemm` and `gemm-search` share.
#pragma once

#include <vector>

#include "gpubench/workload.hpp"
#include "graph/describe.hpp"

namespace gpubench::workloads {

// `dtype` and `accumulate`.
std::vector<Parameter> gemm_type_parameters();
void resolve_accumulator(Case& benchmark);

Job gemm_job(const Case& benchmark, const graph::MatmulSize& size, const DeviceInfo& device);

}  // namespace gpubench::workloads
