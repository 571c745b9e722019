// The cases that have a figure for every card: which published rows inform each, and what its time depends on.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cards/card.hpp"
#include "gpubench/metrics.hpp"

namespace gpubench::cards {

struct EstimatedCase {
  std::string name;  // "llama2-7b-q4_0-decode"
  std::string workload;
  Params params;  // Those of the same case in the built-in suites.
  Metric headline;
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
inline constexpr std::string_view kGemmFp16Case = "gemm-8192-fp16";
inline constexpr std::string_view kGemmFp32Case = "gemm-4096-fp32";
inline constexpr std::string_view kCopyCase = "bandwidth-copy";
inline constexpr std::string_view kReadCase = "bandwidth-read";
const EstimatedCase& estimated_case(std::string_view name);

}  // namespace gpubench::cards
