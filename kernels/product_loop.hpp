// Register-only loops of one arithmetic instruction: the ProductLoop of ops.hpp.
#pragma once

#include <cstdint>

#include "gpubench/stress.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct ProductLoopArgs {
  const std::int8_t* a = nullptr;
  const std::int8_t* b = nullptr;
  std::int32_t* out = nullptr;
  int tiles = 0, repeats = 0;
};

struct LoopInstruction {
  const char* name = nullptr;  // As PTX spells it. Null if there is none.
  int first_capability = 0;    // Of the cards that have it.
  void (*launch)(const Queue&, const ProductLoopArgs&) = nullptr;
};

// The fastest instruction for the unit that a card has, or else the one that needs the oldest card.
LoopInstruction loop_instruction(const LoopUnit& unit, int compute_capability);

// The architecture of the code that such a card runs, which is older than the card if the build left that out.
int compiled_capability(int compute_capability);

}  // namespace gpubench::kernels
