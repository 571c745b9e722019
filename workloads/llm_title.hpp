// A language case as llama.cpp's users write it: "SmolLM2-135M Q4_0 tg128 @512".
#pragma once

#include <string>

#include "gpubench/params.hpp"

namespace gpubench::workloads {

// A Workload's `title`.
std::string llm_title(Params& params);

}  // namespace gpubench::workloads
