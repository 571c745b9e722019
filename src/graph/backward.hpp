// Derives the backward pass from a forward pass.
#pragma once

#include <vector>

#include "graph/builder.hpp"

namespace gpubench::graph {

struct Gradient {
  TensorId of, values;
};

// Appends to the builder's routine, whose ops so far are the forward pass, what carries the `known` gradients
// back to `parameters`. Returns their gradients in the same order, each of its parameter's type.
// Nothing is computed for a tensor that depends on no parameter, such as the input image.
std::vector<TensorId> append_backward(const Builder& builder, const std::vector<Gradient>& known,
                                      const std::vector<TensorId>& parameters);

}  // namespace gpubench::graph
