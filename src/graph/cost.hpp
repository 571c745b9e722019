// The least work that an op needs.
#pragma once

#include "gpubench/graph.hpp"

namespace gpubench::graph {

struct Cost {
  double flops = 0;  // Two for each multiply-add of a convolution or matrix product; nothing else counts.
  double bytes = 0;  // Each input read once and each output written once.
};

// How many different experts that many tokens are expected to choose, if the router spreads them evenly.
double active_experts(std::int64_t experts, std::int64_t chosen, std::int64_t tokens);

// The mean number of keys that queries at `position` and after it see. A window of 0 is none.
double mean_keys(std::int64_t position, std::int64_t queries, std::int64_t window);

// Attention is counted at its max_position, and of experts only the active ones.
Cost cost_of(const Graph& graph, const Op& op);
Cost cost_of(const Graph& graph, RoutineId routine);

}  // namespace gpubench::graph
