// A tiny checkpoint of each family of language model, and what transformers generates from it (data/families.json).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/model_files.hpp"

namespace gpubench::testing {

struct FamilyGolden {
  std::string name, config;
  std::int64_t seed = 0, prompt = 0;
  double parameters = 0;
  std::vector<std::int32_t> tokens;
  std::vector<double> top_logits;
  std::vector<FileTensor> tensors;  // As transformers holds them in memory, with the experts fused.

  // For `llm`, in fp32.
  std::vector<std::string> words(const std::string& model) const;
};

std::vector<std::string> family_golden_names();
FamilyGolden family_golden(const std::string& name);

// As Qwen and Mistral publish them: a tensor for each matrix of each expert.
std::vector<FileTensor> with_experts_apart(const FamilyGolden& golden);

}  // namespace gpubench::testing
