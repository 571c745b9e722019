// The cases that have a figure for every card: which published rows inform each, and what its time depends on.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cards/llm_estimates.hpp"
#include "gpubench/metrics.hpp"

namespace gpubench::cards {

struct EstimatedCase {
  std::string name;  // "llama2-7b-q4_0-decode"
  std::string workload;
  Params params;  // Those of the same case in the built-in suites.
  Metric headline;
  std::string title;           // If the workload's own is too long for a screen.
  std::optional<Phase> phase;  // Of a language model, which needs nothing below.

  std::string software;  // Whose speed the estimates describe.
  double needs_gib = 0;  // Roughly.

  // The unit that does this case's arithmetic, or "memory". With the card, it is all that `terms` depend on.
  std::string unit;
  // The unit of a row that the fit may learn from, or "".
  std::function<std::string(const Published&)> learns_from;
  // Whether a row measured this very case, at this size.
  std::function<bool(const Published&)> is_same_case;
  // Empty if the table lacks a figure that they need.
  std::function<std::vector<double>(const Card&, std::string_view unit)> terms;
};

const std::vector<EstimatedCase>& estimated_cases();

inline constexpr std::string_view kDecodeCase = "llama2-7b-q4_0-decode";
inline constexpr std::string_view kPrefillCase = "llama2-7b-q4_0-prefill";
inline constexpr std::string_view kGemmFp16Case = "gemm-8192-fp16";
inline constexpr std::string_view kGemmFp32Case = "gemm-4096-fp32";
inline constexpr std::string_view kCopyCase = "bandwidth-copy";
inline constexpr std::string_view kReadCase = "bandwidth-read";
const EstimatedCase& estimated_case(std::string_view name);

// The `llm` case that llama-bench's tg128 or pp512 is.
EstimatedCase llm_case(const ModelSize& model, const LlmTest& test);

// Llama 2 7B in Q4_0, as llama.cpp's scoreboards run it.
const ModelSize& scoreboard_model();
inline constexpr double kScoreboardContext = 512;

}  // namespace gpubench::cards
