// Greedy sampling: the op of the same name.
#pragma once

#include <cstdint>

#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct PickArgs {
  const float* logits = nullptr;
  std::int32_t* tokens = nullptr;
  std::int32_t* positions = nullptr;
  int sequences = 0, vocabulary = 0, length = 0, advance = 0;
};
void pick_token(const Queue& queue, const PickArgs& args);

}  // namespace gpubench::kernels
