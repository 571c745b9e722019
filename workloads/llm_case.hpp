// Settling the parameters of an `llm` case, and opening the model that they name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpubench/result.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench::workloads {

// A Workload's `resolve`. It reads a model file's headers, so that a bad one is found before anything runs.
void resolve_llm(Case& benchmark);
// Nothing unless it is a sound GGUF file that only llama.cpp can run.
std::optional<GgufModel> open_foreign_model(const Case& benchmark);
Checkpoint open_llm_model(const Case& benchmark);
// With the types that `weights` asks for. Adds the warnings that the result should carry.
Checkpoint prepare_llm_model(const Case& benchmark, std::vector<Warning>& notes);

// The most tokens that any token of a resolved case attends to, itself included.
std::int64_t llm_context(const Params& params);
DType llm_cache_type(const Params& params);

}  // namespace gpubench::workloads
