// The figures of a server that is handed all its requests at once and answers them in batches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::workloads {

struct Serving {
  // Requests that are answered together. Each routine from `first_token` on gives every one of them a token.
  struct Wave {
    std::int64_t requests = 0;
    std::size_t first_token = 0;
  };
  std::vector<Wave> waves;
  std::int64_t prompt = 0, generate = 0;  // For each request.

  // A Job's `extra_metrics`.
  void operator()(Metrics& metrics, const Timing& timing, const std::vector<double>& ends_s) const;
};

}  // namespace gpubench::workloads
