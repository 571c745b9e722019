// llama-bench gives one name to models that differ: Llama 2 7B and Mistral 7B are both "llama 7B Q4_0".
#pragma once

#include <vector>

#include "results/result_file.hpp"

namespace gpubench::results {

// Where results would be the same case but state different sizes, each gets its size as a parameter and in its id.
// Other ids stay as they are, so that results which state no size still match.
void tell_models_apart(const std::vector<ResultFile*>& files);

}  // namespace gpubench::results
