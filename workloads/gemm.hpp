// What `gemm`, `gemm-search` and `peak` share.
#pragma once

#include "gpubench/workload.hpp"
#include "graph/describe.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads {

inline const auto kGemmDtype =
    dtype_parameter({"fp32", "fp64", "tf32", "fp16", "bf16", "fp8", "int8"}, "Type of A and B");
inline const auto kAccumulate =
    choice_parameter("accumulate", {"fp32", "fp16", "fp64", "int32"},
                     "Type of the sums. fp16 needs dtype fp16; fp64 and int8 have their own")
        .as_quiet();
void resolve_accumulator(Case& benchmark);

Job gemm_job(const Case& benchmark, const graph::MatmulSize& size, const DeviceInfo& device);

}  // namespace gpubench::workloads
