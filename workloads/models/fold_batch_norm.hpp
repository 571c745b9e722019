// In inference a batch norm is a fixed scale and shift of each channel, so the convolution before it can do its work.
#pragma once

#include <vector>

#include "gpubench/workload.hpp"

namespace gpubench::workloads {

struct ConvNormWeights {
  Seeded filters, gain, bias;
};

struct RunningStatistics {
  std::vector<float> means, variances;
};

// Writes the op's w and bias: computed on the host in fp64, and only then rounded. `filters` is what op.w names.
void write_folded(Program& program, const Conv& op, const Tensor& filters, const ConvNormWeights& weights,
                  const RunningStatistics& running, const Heartbeat& heartbeat);

}  // namespace gpubench::workloads
