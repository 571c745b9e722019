#include "workloads/models/whisper_weights.hpp"

#include "workloads/files/upload.hpp"

namespace gpubench::workloads {
namespace {

// Where a weight lies in a stack of equal parts. Most are a stack of one.
struct Stacking {
  std::string name;
  std::int64_t part = 0, parts = 1;
};

// The query of a cross-attention has another input than its keys and values.
Stacking stacking_of(const std::string& name) {
  const std::string_view order = name.find(".encoder_attn.") == std::string::npos ? "qkv" : "kv";
  for (std::size_t part = 0; part < order.size(); ++part) {
    const std::size_t at = name.find(std::string{'.', order[part]} + "_proj.");
    if (at == std::string::npos) continue;
    return {std::string(name).replace(at + 1, 1, order), static_cast<std::int64_t>(part), std::ssize(order)};
  }
  return {name};
}

}  // namespace

WhisperWeights::WhisperWeights(const graph::Builder& setup, WhisperCheckpoint checkpoint, DType dtype,
                               std::uint64_t seed)
    : checkpoint_(std::move(checkpoint)), dtype_(dtype), seed_(seed) {
  for (std::size_t index = 0; index < checkpoint_.weights.size(); ++index) place(setup, index);
}

void WhisperWeights::place(const graph::Builder& setup, std::size_t index) {
  const WhisperWeight& weight = checkpoint_.weights[index];
  const Stacking stack = stacking_of(weight.name);
  const std::int64_t rows = weight.shape.front();
  const auto [entry, is_new] = tensors_.try_emplace(stack.name);
  if (is_new) {
    Shape shape = {stack.parts * rows};
    if (weight.shape.size() > 1) shape.push_back(Tensor{.shape = weight.shape}.elements() / rows);
    entry->second = setup.persistent(entry->first, type_of(weight), shape);
    // Keys have no bias. They stand just before the values.
    if (stack.parts > 1 && shape.size() == 1) {
      setup.emit(Fill{entry->second, Seeded::constant(0), 0, (stack.parts - 2) * rows, rows});
    }
  }
  if (checkpoint_.stored.empty()) {
    setup.emit(Fill{entry->second, values_of(weight), 0, stack.part * rows, rows});
  } else {
    uploads_.push_back({index, entry->second, stack.part * rows});
  }
}

// Larger queries keep attention over many keys from being a plain mean, which would hide faults in it.
Seeded WhisperWeights::values_of(const WhisperWeight& weight) const {
  Seeded values = graph::seeded_parameter(seed_, weight.name, weight.shape);
  if (weight.name.ends_with(".q_proj.weight")) values.scale *= 4;
  return values;
}

TensorId WhisperWeights::operator[](const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? TensorId{} : found->second;
}

void WhisperWeights::load(Program& program, const Heartbeat& heartbeat) const {
  for (const Upload& upload : uploads_) {
    const DType type = type_of(checkpoint_.weights[upload.weight]);
    upload_tensor(checkpoint_.stored[upload.weight], {&program, upload.tensor, type, upload.first_row}, heartbeat);
  }
}

}  // namespace gpubench::workloads
