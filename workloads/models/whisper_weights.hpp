// A Whisper model's weights on the device. Filters are matrices there, and projections of one input are stacked:
// qkv_proj in a self-attention, and kv_proj in a cross-attention.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "workloads/files/whisper_checkpoint.hpp"

namespace gpubench::workloads {

class WhisperWeights {
 public:
  // Matrices get `dtype`. Unless the checkpoint has weights, they come from `seed`.
  WhisperWeights(const graph::Builder& setup, WhisperCheckpoint checkpoint, DType dtype, std::uint64_t seed);

  const WhisperConfig& config() const { return checkpoint_.config; }
  DType dtype() const { return dtype_; }
  // Empty if the model has no such weight.
  TensorId operator[](const std::string& name) const;

  // Writes what `setup` does not fill: a checkpoint's values.
  void load(Program& program, const Heartbeat& heartbeat) const;

 private:
  struct Upload {
    std::size_t weight;
    TensorId tensor;
    std::int64_t first_row;
  };

  void place(const graph::Builder& setup, std::size_t index);
  DType type_of(const WhisperWeight& weight) const { return weight.shape.size() == 1 ? DType::f32 : dtype_; }
  Seeded values_of(const WhisperWeight& weight) const;

  WhisperCheckpoint checkpoint_;
  DType dtype_;
  std::uint64_t seed_;
  std::map<std::string, TensorId, std::less<>> tensors_;
  std::vector<Upload> uploads_;
};

}  // namespace gpubench::workloads
