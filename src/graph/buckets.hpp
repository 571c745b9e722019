// Averages gradients over a team while the backward pass still runs.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/builder.hpp"

namespace gpubench::graph {

inline constexpr std::int64_t kBucketBytes = 25 << 20;  // PyTorch's default, so that the two compare.

// Groups the parts in the order that the routine finishes their x. Each group gets an overlapped AllReduce as soon as
// it holds `bucket_bytes`, and a Join ends the routine.
void average_in_buckets(const Builder& routine, const std::vector<AllReduce::Part>& parts,
                        std::int64_t bucket_bytes = kBucketBytes);

}  // namespace gpubench::graph
