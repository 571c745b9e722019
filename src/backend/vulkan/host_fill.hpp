// Fills on the host, for the types that no shader writes: quantized ones, f64 and i64.
#pragma once

#include "gpubench/backend.hpp"

namespace gpubench::vulkan {

void fill_from_host(Program& program, const Graph& graph, const Fill& op);

}  // namespace gpubench::vulkan
