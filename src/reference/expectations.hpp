// What the references of the single ops are written with.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "reference/device_tensor.hpp"
#include "reference/reference.hpp"

namespace gpubench::reference {

inline constexpr double kFloatRoundoff = 0x1p-24;

// A value, and how far from it a right implementation may be before it rounds to the output's type.
struct Estimate {
  double value = 0;
  double error = 0;
  double scale = 0;
};

// A few fp32 operations on values of about `scale`.
inline Estimate in_fp32(double value, double scale) { return {value, 8 * kFloatRoundoff * scale, scale}; }

class Sum {
 public:
  void add(double term) {
    value_ += term;
    squares_ += term * term;
    reach_ = std::max(reach_, std::abs(value_));
    ++count_;
    if (term == 0) return;
    run_ = term == last_term_ ? run_ + 1 : 0;
    last_term_ = term;
    in_step_ += 2 * run_;
  }
  double value() const { return value_; }
  double count() const { return static_cast<double>(count_); }
  // The size of what was summed.
  double scale() const { return std::abs(value_) + std::sqrt(squares_); }

  // Each addition rounds a partial sum. For independent terms those are about scale(), and the errors add like a
  // random walk, of which this allows over ten deviations. A run of equal terms goes further, and errs in step.
  Estimate rounded(double roundoff = kFloatRoundoff) const {
    return {value_, 4 * roundoff * std::sqrt(count() + in_step_) * std::max(scale(), reach_), scale()};
  }
  // As a library's matrix product may compute it, on tensor cores and in pieces.
  Estimate as_product(DType in, DType out, Math math) const;

 private:
  double value_ = 0, squares_ = 0, reach_ = 0;
  double last_term_ = 0, run_ = 0, in_step_ = 0;  // With count_, in_step_ sums the squares of the runs' lengths.
  std::int64_t count_ = 0;
};

class Expectations {
 public:
  Expectations(const Graph& graph, Program& program, const Effort& effort, Team* team, const Numerics& numerics)
      : graph_(&graph), program_(&program), effort_(effort), team_(team), numerics_(numerics) {}

  const Graph& graph() const { return *graph_; }
  Team* team() const { return team_; }
  const Numerics& numerics() const { return numerics_; }  // Of the plan that will run.
  const Tensor& operator[](TensorId id) const { return (*graph_)[id]; }
  DeviceTensor read(TensorId id) const { return {*graph_, *program_, id}; }
  std::optional<DeviceTensor> read_if(TensorId id) const { return id ? std::optional(read(id)) : std::nullopt; }

  std::vector<std::uint32_t> read_words(TensorId id) const;  // All of it, bit for bit.

  // The indices to compute, when each takes `terms` reads.
  std::vector<std::int64_t> sample(const Shape& shape, std::int64_t terms = 1) const;
  std::vector<std::int64_t> sample(TensorId id, std::int64_t terms = 1) const {
    return sample((*this)[id].shape, terms);
  }

  // Allows, beyond the estimate's own error, for one rounding to the tensor's type.
  void add(TensorId tensor, std::int64_t index, const Estimate& estimate);
  void add_exact(TensorId tensor, std::int64_t index, double value) { list_.push_back({tensor, index, value}); }

  std::vector<Expected> take() { return std::move(list_); }

 private:
  const Graph* graph_;
  Program* program_;
  Effort effort_;
  Team* team_;
  Numerics numerics_;
  std::vector<Expected> list_;
};

struct ImageIndex {
  std::int64_t n, c, h, w;
};
inline ImageIndex image_index(const Shape& shape, std::int64_t index) {
  const std::int64_t plane = index / (shape[2] * shape[3]);
  return {plane / shape[1], plane % shape[1], index / shape[3] % shape[2], index % shape[3]};
}

// data_ops.cpp
void expect(Expectations& out, const Fill& op);
void expect(Expectations& out, const Convert& op);
void expect(Expectations& out, const Copy& op);
void expect(Expectations& out, const Checksum& op);
void expect(Expectations& out, const WriteRamp& op);
void expect(Expectations& out, const Add& op);
inline void expect(Expectations& /*out*/, const Join& /*op*/) {}
inline void expect(Expectations& /*out*/, const EmptyLaunch& /*op*/) {}
inline void expect(Expectations& /*out*/, const Wait& /*op*/) {}
// stress_ops.cpp
void expect(Expectations& out, const ProductLoop& op);
void expect(Expectations& out, const TestMemory& op);
void expect(Expectations& out, const CompareBits& op);
// host_ops.cpp
void expect(Expectations& out, const SortRows& op);
void expect(Expectations& out, const Chase& op);
void expect(Expectations& out, const ReadFile& op);
// product_ops.cpp
void expect(Expectations& out, const Matmul& op);
void expect(Expectations& out, const Conv& op);
// vision_ops.cpp
void expect(Expectations& out, const BatchNorm& op);
void expect(Expectations& out, const BatchNormBackward& op);
void expect(Expectations& out, const MaxPool& op);
void expect(Expectations& out, const MaxPoolBackward& op);
void expect(Expectations& out, const AveragePool& op);
void expect(Expectations& out, const AveragePoolBackward& op);
// training_ops.cpp
void expect(Expectations& out, const ColumnSum& op);
void expect(Expectations& out, const CrossEntropy& op);
void expect(Expectations& out, const Sgd& op);
// language_ops.cpp
void expect(Expectations& out, const Embed& op);
void expect(Expectations& out, const Attention& op);
void expect(Expectations& out, const LastRows& op);
void expect(Expectations& out, const PickToken& op);
// linear_op.cpp
void expect(Expectations& out, const Linear& op);
void expect(Expectations& out, const ExpertLinear& op);
// decoder_ops.cpp
void expect(Expectations& out, const TopK& op);
void expect(Expectations& out, const Rope& op);
void expect(Expectations& out, const RmsNorm& op);
void expect(Expectations& out, const SigmoidGate& op);
// delta_net_ops.cpp
void expect(Expectations& out, const CausalConv& op);
void expect(Expectations& out, const GatedDeltaNet& op);
// encoder_ops.cpp
void expect(Expectations& out, const Unfold& op);
void expect(Expectations& out, const AddPositions& op);
void expect(Expectations& out, const AddPositionsBackward& op);
void expect(Expectations& out, const LayerNorm& op);
void expect(Expectations& out, const LayerNormBackward& op);
void expect(Expectations& out, const Gelu& op);
void expect(Expectations& out, const ActivationBackward& op);
void expect(Expectations& out, const FirstRows& op);
void expect(Expectations& out, const FirstRowsBackward& op);
// self_attention_ops.cpp
void expect(Expectations& out, const SelfAttention& op);
void expect(Expectations& out, const SelfAttentionBackward& op);
// autoencoder_ops.cpp
void expect(Expectations& out, const Reparameterize& op);
void expect(Expectations& out, const ReparameterizeBackward& op);
void expect(Expectations& out, const ElboLoss& op);
// collective_ops.cpp
void expect(Expectations& out, const AllReduce& op);
void expect(Expectations& out, const Transfer& op);

}  // namespace gpubench::reference
