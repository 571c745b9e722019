// A small linear layer in one pass and one parallel region. After the library's product, its bias and activation would
// take a second of each.
#pragma once

#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {

bool is_small_layer(const Context& context, const Matmul& op);
Step small_product(const Context& context, const Matmul& op);

}  // namespace gpubench::cpu
