// Which of the built-in language models fit in a card's memory. The workloads work it out, for `compare`.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace gpubench {

inline constexpr int kFitContext = 2048;

struct ModelNeeds {
  std::string name;
  // For each value of `weights`, the widest first: the weights, a 16-bit cache of kFitContext tokens, and working room.
  std::vector<std::pair<std::string, double>> bytes;

  std::vector<std::string> weights_that_fit(double memory_bytes) const;
};

// The smallest first.
std::vector<ModelNeeds> builtin_model_needs();

}  // namespace gpubench
