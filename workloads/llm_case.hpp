// The parameters of the `llm` workload, and the model that they name.
#pragma once

#include <vector>

#include "gpubench/params.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench {

std::vector<Parameter> llm_parameters();
// A Workload's `resolve`. It reads a model file's headers, so that a bad one is found before anything runs.
void resolve_llm(Case& benchmark);
Checkpoint open_llm_model(const Case& benchmark);

// The most tokens that any token of a resolved case attends to, itself included.
std::int64_t llm_context(const Params& params);

}  // namespace gpubench
