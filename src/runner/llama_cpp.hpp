// What a case with engine=llama.cpp needs before it starts, and its part in the worker that runs another program.
#pragma once

#include <string>
#include <vector>

#include "tools/llama_cpp_run.hpp"
#include "workloads/llm_gguf.hpp"

namespace gpubench::runner {

struct LlamaCppCase {
  // `llama_bench` is that of RunOptions. Throws Unsupported if the case cannot be timed or does not fit.
  LlamaCppCase(const Case& benchmark, const std::vector<DeviceInfo>& devices, const std::string& llama_bench);

  // Its first run, as a shell would take it.
  std::string shown_command(const std::string& model_path) const;

  tools::LlamaCppCommand command;
  workloads::LlmGguf model;
};

// `scratch_model` is from ScratchModels, if the model must be written. It changes the environment.
tools::ExternalOutcome run_llama_cpp(const Case& benchmark, const std::vector<DeviceInfo>& devices,
                                     const std::string& llama_bench, const std::string& scratch_model,
                                     const tools::Supervisor& supervise);

}  // namespace gpubench::runner
