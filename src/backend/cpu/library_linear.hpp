// A Linear of many rows through oneDNN, where it has instructions that our own products lack.
#pragma once

#include <optional>

#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {

// Nothing if our own products suit the op better.
std::optional<Step> library_linear(const Context& context, const Linear& op);

}  // namespace gpubench::cpu
