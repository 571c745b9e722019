// Runs a small graph on the test device and holds every op, under each of its plans, against the fp64 reference.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gpubench/backend.hpp"
#include "graph/builder.hpp"
#include "tests/support/op_support.hpp"

namespace gpubench::testing {

class OpCheck {
 public:
  OpCheck() = default;
  OpCheck(const OpCheck&) = delete;
  OpCheck& operator=(const OpCheck&) = delete;
  ~OpCheck() = default;

  // Filled on the device, by default uniformly in [-1, 1). Each input gets values of its own.
  TensorId input(DType dtype, Shape shape, Seeded values = {}, Layout layout = Layout::row_major);
  // Holds these bytes, in the order they are stored.
  TensorId input_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes);
  TensorId input_integers(Shape shape, const std::vector<std::int32_t>& values);
  TensorId input_floats(Shape shape, const std::vector<float>& values);
  TensorId output(DType dtype, Shape shape, Layout layout = Layout::row_major);

  // Ops run in the order they are added, and may read each other's outputs.
  void add(Op op) const { ops_.emit(std::move(op)); }
  const graph::Builder& builder() const { return ops_; }

  // Fails if the device refuses what is required or runs what it should refuse. Any other refusal passes, with the
  // reason in `skipped` and in the test's output. Without an argument, the table in op_support.cpp decides.
  ::testing::AssertionResult run();
  ::testing::AssertionResult run(Support support);
  const std::string& skipped() const { return skipped_; }
  // After run(): every element, in row-major order.
  std::vector<double> values(TensorId tensor);

 private:
  Graph graph_;
  graph::Builder inputs_{graph_, "inputs"};
  graph::Builder ops_{graph_, "ops"};
  std::vector<std::pair<TensorId, std::vector<std::byte>>> uploads_;
  std::unique_ptr<Program> program_;
  std::string skipped_;
};

// Of fp32, fp16 and bf16, those that the test device can multiply. The others show as skipped.
std::vector<DType> real_types();

}  // namespace gpubench::testing
