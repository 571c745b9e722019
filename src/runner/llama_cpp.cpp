#include "runner/llama_cpp.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "graph/memory_plan.hpp"
#include "measure/rates.hpp"
#include "runner/scratch_models.hpp"
#include "tools/external_case.hpp"

namespace gpubench::runner {
namespace {

void prepare_environment(const Params& params, const std::string& api) {
  // llama-batched-bench takes any of its options from these, which would make it another case.
  std::vector<std::string> options;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (setting.starts_with("LLAMA_ARG_")) options.emplace_back(setting.substr(0, setting.find('=')));
  }
  for (const std::string& name : options) unsetenv(name.c_str());
  if (!params.flag("graph")) setenv(("GGML_" + api + "_DISABLE_GRAPHS").c_str(), "1", 1);
}

}  // namespace

LlamaCppCase::LlamaCppCase(const Case& benchmark, const std::vector<DeviceInfo>& devices,
                           const std::string& llama_bench)
    : command(benchmark.params, devices, llama_bench), model(benchmark) {
  std::int64_t memory = 0;
  for (const DeviceInfo& device : devices) memory += device.memory_bytes;
  if (memory > 0) graph::require_memory(model.memory_bytes().value_or(0), memory);
}

std::string LlamaCppCase::shown_command(const std::string& model_path) const {
  return tools::shown_command(command.words(model_path, tools::kFewestRepetitions));
}

tools::ExternalOutcome run_llama_cpp(const Case& benchmark, const std::vector<DeviceInfo>& devices,
                                     const std::string& llama_bench, const std::string& scratch_model,
                                     const tools::Supervisor& supervise) {
  const LlamaCppCase planned(benchmark, devices, llama_bench);
  prepare_environment(benchmark.params, planned.command.api);
  io::Descriptor own_file;
  const auto model_file = [&] {
    if (planned.model.must_be_written()) {
      fill_scratch_model(scratch_model, planned.model, [&] {
        if (const std::string why = supervise("writing the model"); !why.empty()) throw std::runtime_error("it " + why);
      });
      return scratch_model;
    }
    if (benchmark.path.find(',') == std::string::npos) return benchmark.path;
    own_file =
        io::Descriptor(open(benchmark.path.c_str(), O_RDONLY | O_CLOEXEC));  // llama-bench splits a path at commas.
    return path_of(own_file);
  };
  tools::ExternalOutcome outcome =
      tools::measure_llama_cpp(benchmark, planned.command, devices.front(), model_file, supervise);
  Result& result = outcome.result;
  if (result.status != Status::ok) return outcome;
  if (const std::optional<double> count = planned.model.parameters()) result.work.parameters = count;
  result.warnings.insert(result.warnings.end(), planned.model.notes().begin(), planned.model.notes().end());
  if (result.time) measure::warn_of_spread(result, *result.time);
  return outcome;
}

}  // namespace gpubench::runner
