// Small helpers for writing graphs, and the seeded values that models start from (docs/method.md).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpubench/graph.hpp"

namespace gpubench::graph {

// Appends to one routine.
class Builder {
 public:
  Builder(Graph& graph, RoutineId routine) : graph_(&graph), routine_(routine) {}
  // Starts a new routine.
  Builder(Graph& graph, std::string name, bool replay = false);

  Graph& graph() const { return *graph_; }
  RoutineId routine() const { return routine_; }
  const Tensor& operator[](TensorId id) const { return (*graph_)[id]; }

  void emit(Op op) const { graph_->append(routine_, std::move(op)); }
  TensorId temporary(std::string name, DType dtype, Shape shape, Layout layout = Layout::row_major) const;
  TensorId temporary_like(TensorId other, std::string name) const;
  TensorId persistent(std::string name, DType dtype, Shape shape, Layout layout = Layout::row_major) const;
  // A persistent tensor that this routine fills.
  TensorId filled(std::string name, DType dtype, Shape shape, const Seeded& values,
                  Layout layout = Layout::row_major) const;

 private:
  Graph* graph_;
  RoutineId routine_;
};

// Matrices and filters keep the variance of their input; 1-D weights lie near 1 and biases near 0.
Seeded seeded_parameter(std::uint64_t seed, std::string_view name, const Shape& shape);
Seeded seeded_unit_variance(std::uint64_t seed, std::string_view name);
Seeded seeded_integers(std::uint64_t seed, std::string_view name, std::int64_t bound);

}  // namespace gpubench::graph
