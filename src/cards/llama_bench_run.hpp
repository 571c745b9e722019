// What an imported or external llama-bench result measured, whichever build and backend ran it.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>

#include "cards/llm_estimates.hpp"
#include "gpubench/result.hpp"

namespace gpubench::cards {

struct LlamaBenchRun {
  Params work;          // The result's own, less those of `build`.
  Params build;         // Its version, its backend, and the settings that leave the work as it is.
  std::string model;    // "llama 7B Q4_0"
  std::string weights;  // "q4_k_m", or "" if not known.
  std::size_t gpus = 1;
  double gpu_layers = HUGE_VAL;  // A model is wholly on the cards if this is more than its layers.
  // Only for upstream's llama-bench with its usual settings, as published results are.
  std::optional<LlmTest> test;
};

// Nothing for any other result.
std::optional<LlamaBenchRun> llama_bench_run(const Result& result);

// Whether a result is of this model, by what it calls the model and by its parameters, which llama-bench's table gives
// only as "6.74 B".
bool is_result_of(const ModelSize& model, std::string_view called, double parameters);

}  // namespace gpubench::cards
