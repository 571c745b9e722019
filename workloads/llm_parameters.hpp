// The parameters of the `llm` workload.
#pragma once

#include <cstdint>
#include <string>

#include "results/engines.hpp"
#include "workloads/model_case.hpp"
#include "workloads/parameters.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads::llm {

enum class Phase : std::uint8_t { decode, prefill, serve };

inline const auto kModel =
    model_parameter("models", "smollm2-135m",
                    "A built-in shape or a config.json, with generated weights; or a Hugging Face folder or a .gguf");
inline const auto kDtype = choice_parameter<Precision>("dtype", {"fp16", "fp32", "bf16"}, "Type of the activations");
inline const auto kWeights = choice_parameter("weights",
                                              {"fp32", "fp16", "bf16", "q8_0", "q4_0", "q4_k", "q6_k", "q4_k_m",
                                               "q5_k_m", "q3_k_m", "iq4_xs", "mxfp4"},
                                              "How matrices are stored; by default as in the file, else as dtype")
                                 .without_default();
inline const auto kCache =
    choice_parameter("cache", {"fp16", "q8_0"}, "Type of the KV cache; by default as dtype").without_default();
inline const auto kPhase =
    choice_parameter<Phase>("phase", {"decode", "prefill", "serve"}, "Time new tokens, the prompt, or whole requests");
inline const auto kPrompt = integer_parameter("prompt", {}, "Tokens in each prompt; by default 512, or 1 for decode");
inline const auto kGenerate = integer_parameter("generate", 128, "New tokens for each sequence; not used by prefill");
inline const auto kDepth =
    integer_parameter("depth", 0, "Tokens already in the cache before the prompt", 1 << 20, 0).as_quiet();
inline const auto kBatch = integer_parameter("batch", {}, "Sequences at once; by default 1, or 16 for serve", 256);
inline const auto kRequests = integer_parameter("requests", {}, "Requests to serve; by default four batches", 1 << 16);
inline const auto kSplit = sharing_parameter("split", {"layer", "tensor"}, "Share one model among the devices");
inline const auto kEngine = choice_parameter("engine", {"gpubench", std::string(results::kLlamaCpp)},
                                             "Who runs the model; llama.cpp is your llama-bench, and is not verified");

}  // namespace gpubench::workloads::llm
