#include "workloads/models/whisper_weights.hpp"

#include <optional>

#include "workloads/files/upload.hpp"

namespace gpubench {
namespace {

constexpr std::string_view kPackedOrder = "qkv";

struct Packing {
  std::string name;  // Of the whole.
  std::int64_t part = 0;
};

std::optional<Packing> packing_of(const std::string& name) {
  if (!name.starts_with("model.encoder.")) return std::nullopt;
  for (std::size_t part = 0; part < kPackedOrder.size(); ++part) {
    const std::size_t at = name.find(kPackedOrder[part] + std::string("_proj."));
    if (at == std::string::npos) continue;
    return Packing{std::string(name).replace(at, 1, kPackedOrder), static_cast<std::int64_t>(part)};
  }
  return std::nullopt;
}

void upload_generated(const Shape& shape, const Seeded& values, const Destination& to, const Heartbeat& heartbeat) {
  std::vector<float> floats(Tensor{.shape = shape}.elements());
  const std::int64_t count = std::ssize(floats);
#pragma omp parallel for
  for (std::int64_t i = 0; i < count; ++i) floats[i] = values.real(i);
  const std::string_view bytes(reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float));
  upload_tensor({DType::f32, shape, bytes}, to, heartbeat);
}

}  // namespace

WhisperWeights::WhisperWeights(const Builder& setup, WhisperCheckpoint checkpoint, DType dtype, std::uint64_t seed)
    : checkpoint_(std::move(checkpoint)), dtype_(dtype), seed_(seed) {
  for (std::size_t index = 0; index < checkpoint_.weights.size(); ++index) place(setup, index);
}

void WhisperWeights::place(const Builder& setup, std::size_t index) {
  const WhisperWeight& weight = checkpoint_.weights[index];
  const std::optional<Packing> packing = packing_of(weight.name);
  const std::int64_t rows = weight.shape.front();
  const auto [entry, is_new] = tensors_.try_emplace(packing ? packing->name : weight.name);
  if (is_new) {
    Shape shape = {packing ? std::ssize(kPackedOrder) * rows : rows};
    if (weight.shape.size() > 1) shape.push_back(Tensor{.shape = weight.shape}.elements() / rows);
    entry->second = setup.persistent(entry->first, type_of(weight), shape);
  }
  if (packing || !checkpoint_.stored.empty()) {
    uploads_.push_back({index, entry->second, packing ? packing->part * rows : 0});
  } else {
    setup.emit(Fill{entry->second, values_of(weight)});
  }
}

// Larger queries keep attention over many keys from being a plain mean, which would hide faults in it.
Seeded WhisperWeights::values_of(const WhisperWeight& weight) const {
  Seeded values = seeded_parameter(seed_, weight.name, weight.shape);
  if (weight.name.ends_with(".q_proj.weight")) values.scale *= 4;
  return values;
}

TensorId WhisperWeights::operator[](const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? TensorId{} : found->second;
}

void WhisperWeights::load(Program& program, const Heartbeat& heartbeat) const {
  const std::vector<float> no_key_bias(kPackedOrder.size() * config().width);
  for (const auto& [name, tensor] : tensors_) {
    if (name.ends_with(".qkv_proj.bias")) program.write(tensor, 0, std::as_bytes(std::span(no_key_bias)));
  }
  for (const Upload& upload : uploads_) {
    const WhisperWeight& weight = checkpoint_.weights[upload.weight];
    const Destination to{&program, upload.tensor, type_of(weight), upload.first_row};
    if (checkpoint_.stored.empty()) {
      upload_generated(weight.shape, values_of(weight), to, heartbeat);
    } else {
      upload_tensor(checkpoint_.stored[upload.weight], to, heartbeat);
    }
  }
}

}  // namespace gpubench
