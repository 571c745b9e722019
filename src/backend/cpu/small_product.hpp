// The products of a small linear layer, forward and backward. At this size a library spends much of a call on
// reordering and on its threads, and the bias would take a second pass.
#pragma once

#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {

bool is_small_layer(const Context& context, const Matmul& op);
Step small_product(const Context& context, const Matmul& op);

}  // namespace gpubench::cpu
