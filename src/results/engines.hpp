// Cases of `llm` that llama.cpp ran, beside the same cases as gpubench ran them (docs/workloads.md).
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::results {

inline constexpr std::string_view kLlamaCpp = "llama.cpp";

bool is_llama_cpp(const Params& params);

// Indices into the results.
struct EnginePair {
  std::optional<std::size_t> gpubench;
  std::size_t llama_cpp = 0;
};
// One for each of llama.cpp's results. Repeats of a case pair up in order, and any left over take gpubench's last.
std::vector<EnginePair> engine_pairs(std::span<const Result> results);

// Adds metric::gpubench_ratio wherever both were measured.
void add_engine_ratios(std::span<Result> results);

}  // namespace gpubench::results
