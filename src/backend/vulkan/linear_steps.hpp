// The dispatches of a linear layer, with experts or without: its input, a product for each matrix, and its ending.
#pragma once

#include <optional>

#include "backend/vulkan/tiling.hpp"

namespace gpubench::vulkan {

// How the products are done: in tiles, or else as a matvec of this shape.
struct LinearMethod {
  bool int8 = false;  // The activations are quantized, for the quantized matrices.
  std::optional<Tiling> tiling;
  int threads = 0, rows = 0, tokens = 0;
};

class LinearSteps {
 public:
  // A plain Linear is one with no experts.
  LinearSteps(const Graph& graph, ExpertLinear op, const LinearMethod& method);

  std::int64_t workspace_bytes() const { return workspace_bytes_; }
  void operator()(const Bindings& at) const;

 private:
  // Rows of one matrix, and the columns of the sums that they give.
  struct Part {
    TensorId matrix;
    std::int64_t first_row = 0, first_column = 0, columns = 0;
    std::int64_t first_bias = 0;
  };
  struct Output {
    Address address = 0;
    DType type = DType::f32;
    std::int64_t pitch = 0;
    Address add = 0;
    Activation activation = Activation::none;
  };

  void find_parts();
  std::int64_t reserve(std::int64_t bytes);
  DType type_of(const Part& part) const { return graph_[part.matrix].dtype; }
  bool takes_int8(const Part& part) const { return method_.int8 && is_quantized(type_of(part)); }
  Address weights_of(const Bindings& at, const Part& part) const;
  Address bias_of(const Bindings& at, const Part& part) const;
  Address input_of(const Bindings& at, const Part& part) const;

  void prepare_input(const Bindings& at, DType type, std::int64_t offset) const;
  void multiply_rows(const Bindings& at, const Part& part, const Output& out) const;
  void multiply_tiles(const Bindings& at, const Part& part, const Output& out) const;
  void finish(const Bindings& at, Address sums) const;

  const Graph& graph_;
  ExpertLinear op_;
  LinearMethod method_;
  std::int64_t rows_ = 0, k_ = 0, columns_ = 0;  // Of the sums, which have a row for each slot if there are experts.
  std::int64_t chosen_ = 1, slots_per_x_row_ = 1;
  std::vector<Part> parts_;
  bool gates_in_matvec_ = false;
  DType real_type_ = DType::f32;  // Of the input that the other matrices take.

  // Offsets into the workspace, of those that are needed.
  std::optional<std::int64_t> int8_input_, real_input_, sums_, slots_;
  std::int64_t scales_ = 0, workspace_bytes_ = 0;
};

}  // namespace gpubench::vulkan
