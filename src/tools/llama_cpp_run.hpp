// A case of `llm` with engine=llama.cpp, from its command to its result.
#pragma once

#include <functional>
#include <string>

#include "tools/external_run.hpp"
#include "tools/llama_cpp_command.hpp"

namespace gpubench::tools {

// Of one run. A second follows if they were short.
inline constexpr std::int64_t kFewestRepetitions = 3;

// `model_file` gives the GGUF file's path. It may take long, so it is called once the program is known to have the
// devices. As for measure_external, the process must be one of its own, whose environment selects the devices.
ExternalOutcome measure_llama_cpp(const Case& benchmark, LlamaCppCommand command, const DeviceInfo& device,
                                  const std::function<std::string()>& model_file, const Supervisor& supervise);

}  // namespace gpubench::tools
