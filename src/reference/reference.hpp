// For each op, any one output element in plain fp64, from the inputs that the device really holds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/backend.hpp"

namespace gpubench::reference {

struct Expected {
  TensorId tensor;
  std::int64_t index = 0;  // Row-major.
  double value = 0;
  double tolerance = 0;
  double scale = 0;  // The size of what went into the value. Errors are reported relative to it.
};

// How much of each output to compute. The first and last elements always come first.
struct Effort {
  std::int64_t elements = 256;
  std::int64_t terms = 1 << 20;  // Fewer elements are taken when each is a long sum.
};

// Call it before the op runs, since some ops overwrite what they read. For a collective, every member of the team
// must call it.
std::vector<Expected> expect(const Graph& graph, Program& program, const Op& op, const Effort& effort,
                             Team* team = nullptr, const Numerics& numerics = {});

struct Verdict {
  std::string mismatch;  // Empty if all agree.
  // Of the element that came closest to its tolerance, or went furthest past it.
  double error = 0, tolerance = 0;
  double share_of_tolerance = 0;

  bool passed() const { return mismatch.empty(); }
  void keep_worse(const Verdict& other);
};

// NaN never passes, and the tensors in `wholly_finite` may hold none anywhere.
Verdict compare(const Graph& graph, Program& program, const std::vector<Expected>& expected,
                const std::vector<TensorId>& wholly_finite);

// Computes what the op should give, fills its outputs with NaN, runs it, compares, and makes sure that every
// element was written with a finite value.
Verdict run_and_check(const Graph& graph, Program& program, OpRef op, const Effort& effort, Team* team = nullptr);

// Up to `count` row-major indices: all if there are that few, else corners and scattered ones.
std::vector<std::int64_t> sample_indices(const Shape& shape, std::int64_t count);

}  // namespace gpubench::reference
