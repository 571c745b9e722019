// The least work that an op needs.
#pragma once

#include "gpubench/graph.hpp"

namespace gpubench::graph {

struct Cost {
  double flops = 0;  // Two for each multiply-add of a convolution or matrix product; nothing else counts.
  double bytes = 0;  // Each input read once and each output written once.
};

// Attention is counted at its max_position.
Cost cost_of(const Graph& graph, const Op& op);
Cost cost_of(const Graph& graph, RoutineId routine);

}  // namespace gpubench::graph
