#include "gpubench/graph.hpp"

#include <functional>
#include <numeric>

#include "gpubench/quantized.hpp"

namespace gpubench {

std::int64_t Tensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::int64_t Tensor::bytes() const { return rows() * row_bytes(dtype, columns()); }

std::int64_t Tensor::position(std::int64_t index) const {
  if (layout == Layout::row_major) return index;
  const std::int64_t channels = shape[1];
  const std::int64_t pixels = shape[2] * shape[3];
  const std::int64_t plane = index / pixels;
  return (plane / channels * pixels + index % pixels) * channels + plane % channels;
}

TensorId Graph::add_tensor(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return {static_cast<std::int32_t>(tensors.size() - 1)};
}

RoutineId Graph::add_routine(std::string name, bool replay) {
  routines.push_back({.name = std::move(name), .replay = replay});
  return routines.size() - 1;
}

void Graph::append(RoutineId routine, Op op) { routines.at(routine).ops.push_back(std::move(op)); }

}  // namespace gpubench
