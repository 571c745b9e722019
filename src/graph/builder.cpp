#include "graph/builder.hpp"

#include <cmath>
#include <numbers>

namespace gpubench::graph {

Builder::Builder(Graph& graph, std::string name, bool replay)
    : graph_(&graph), routine_(graph.add_routine(std::move(name), replay)) {}

TensorId Builder::temporary(std::string name, DType dtype, Shape shape, Layout layout) const {
  return graph_->add_tensor({std::move(name), dtype, std::move(shape), layout, Storage::temporary});
}

TensorId Builder::temporary_like(TensorId other, std::string name) const {
  const Tensor& like = (*graph_)[other];
  return temporary(std::move(name), like.dtype, like.shape, like.layout);
}

TensorId Builder::persistent(std::string name, DType dtype, Shape shape, Layout layout) const {
  return graph_->add_tensor({std::move(name), dtype, std::move(shape), layout, Storage::persistent});
}

TensorId Builder::filled(std::string name, DType dtype, Shape shape, const Seeded& values, Layout layout) const {
  const TensorId tensor = persistent(std::move(name), dtype, std::move(shape), layout);
  emit(Fill{tensor, values});
  return tensor;
}

Seeded seeded_parameter(std::uint64_t seed, std::string_view name, const Shape& shape) {
  const std::uint64_t key = stream_key(seed, name);
  if (shape.size() == 1) return {key, 0.1, name.ends_with("weight") ? 1.0 : 0.0};
  double inputs = 1;
  for (std::size_t axis = 1; axis < shape.size(); ++axis) inputs *= static_cast<double>(shape[axis]);
  return {key, std::sqrt(3 / inputs)};
}

Seeded seeded_unit_variance(std::uint64_t seed, std::string_view name) {
  return {stream_key(seed, name), std::numbers::sqrt3};
}

Seeded seeded_integers(std::uint64_t seed, std::string_view name, std::int64_t bound) {
  return {.key = stream_key(seed, name), .bound = static_cast<std::int32_t>(bound)};
}

}  // namespace gpubench::graph
