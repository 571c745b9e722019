#include "workloads/files/stored_weights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "workloads/files/model_folder.hpp"
#include "workloads/files/row_conversion.hpp"

namespace gpubench::workloads {
namespace {

template <class Source>
StoredWeight reordered(const StoredWeight& stored, const Source& source_of) {
  return {stored.dtype,
          [stored, source_of](std::int64_t row, std::string& scratch) { return stored.row(source_of(row), scratch); }};
}

// Of a vector.
StoredWeight transformed(const StoredWeight& stored, float (*change)(float)) {
  return {DType::f32, [stored, change](std::int64_t row, std::string& scratch) {
            const float value = change(load_real(stored.dtype, stored.row(row, scratch), 0));
            return scratch.assign(reinterpret_cast<const char*>(&value), sizeof value).c_str();
          }};
}

// The tensor is [experts, columns, rows of an expert].
StoredWeight columns_of(const StoredTensor& tensor) {
  return {tensor.dtype, [tensor](std::int64_t row, std::string& scratch) {
            const std::int64_t columns = tensor.shape[1], rows = tensor.shape[2], size = size_of(tensor.dtype);
            const char* from = tensor.bytes.data() + (row / rows * columns * rows + row % rows) * size;
            scratch.resize(columns * size);
            for (std::int64_t i = 0; i < columns; ++i) std::memcpy(&scratch[i * size], from + i * rows * size, size);
            return scratch.c_str();
          }};
}

// Safetensors have weights 2i and 2i + 1 in byte i of a block, and the scales apart. GGUF has the scale, and then
// weights i and i + 16 in each byte.
StoredWeight take_mxfp4(StoredTensors& tensors, const TensorPlace& place) {
  Shape shape = place.shape;
  if (shape.back() % 32 != 0) throw BadInput(fmt::format("tensor '{}' is not whole blocks of 32", place.tensor));
  const std::int64_t count = shape.back() /= 32;
  const char* scales = take_tensor(tensors, place.tensor + "_scales", shape, true).bytes.data();
  shape.push_back(16);
  const char* blocks = take_tensor(tensors, place.tensor + "_blocks", shape, true).bytes.data();
  return {DType::mxfp4, [=](std::int64_t row, std::string& scratch) {
            scratch.clear();
            for (std::int64_t block = row * count; block < (row + 1) * count; ++block) {
              const auto nibble = [&](int i) { return blocks[block * 16 + i / 2] >> (i % 2 * 4) & 15; };
              scratch += scales[block];
              for (int i = 0; i < 16; ++i) scratch += static_cast<char>(nibble(i) | nibble(i + 16) << 4);
            }
            return scratch.c_str();
          }};
}

StoredWeight take_each_expert(StoredTensors& tensors, const TensorPlace& place, std::int64_t columns) {
  const Shape shape(place.shape.begin() + 1, place.shape.end());
  std::vector<StoredWeight> experts;
  for (std::int64_t expert = 0; expert < place.shape.front(); ++expert) {
    const std::string name = renamed(place.tensor, ".experts.", fmt::format(".experts.{}.", expert));
    experts.push_back(rows_of(take_tensor(tensors, name, shape), columns));
    if (experts.back().dtype != experts.front().dtype)
      throw BadInput(fmt::format("tensor '{}' has another type than the first expert's", name));
  }
  return {experts.front().dtype, [experts, rows = shape.front()](std::int64_t row, std::string& scratch) {
            return experts[row / rows].row(row % rows, scratch);
          }};
}

StoredWeight take_place(StoredTensors& tensors, const TensorPlace& place, const DecoderWeight& weight) {
  if (weight.is_quantizable() && tensors.contains(place.tensor + "_blocks")) return take_mxfp4(tensors, place);
  if (place.transposed)
    return columns_of(take_tensor(tensors, place.tensor, {place.shape[0], place.shape[2], place.shape[1]}));
  if (weight.experts > 0 && place.tensor == weight.name && !tensors.contains(place.tensor))
    return take_each_expert(tensors, place, weight.columns());
  const StoredTensor tensor = take_tensor(tensors, place.tensor, place.shape);
  if (is_quantized(tensor.dtype) && (!weight.is_matrix() || weight.role == WeightRole::delta_conv)) {
    throw BadInput(
        fmt::format("tensor '{}' is {}; only matrices may be quantized", place.tensor, name_of(tensor.dtype)));
  }
  return rows_of(tensor, weight.columns());
}

// transformers keeps the value heads of each key head together. GGUF files have the first of each, then the second.
StoredWeight with_tiled_heads(const StoredWeight& stored, const DecoderWeight& weight, const DeltaNetConfig& net) {
  const auto source_of = [net](std::int64_t head) {
    return head % net.key_heads * (net.heads / net.key_heads) + head / net.key_heads;
  };
  if (weight.role == WeightRole::delta_output) {
    return {stored.dtype, [=](std::int64_t row, std::string& scratch) {
              const std::int64_t size = stored_bytes(stored.dtype, net.value_dim);
              const char* from = stored.row(row, scratch);
              std::string heads;
              for (std::int64_t head = 0; head < net.heads; ++head) heads.append(from + source_of(head) * size, size);
              return (scratch = std::move(heads)).c_str();
            }};
  }
  const bool by_head = weight.role == WeightRole::delta_rate || weight.role == WeightRole::delta_decay;
  if (!by_head && weight.role != WeightRole::delta_qkv && weight.role != WeightRole::delta_gate &&
      weight.role != WeightRole::delta_conv)
    return stored;
  const std::int64_t size = by_head ? 1 : net.value_dim, first = weight.rows() - net.heads * size;
  return reordered(stored, [=](std::int64_t row) {
    return row < first ? row : first + source_of((row - first) / size) * size + (row - first) % size;
  });
}

StoredWeight as_on_device(StoredWeight stored, const DecoderWeight& weight, const DecoderConfig& config,
                          FileFormat format) {
  const TensorLayout& layout = format == FileFormat::gguf ? config.gguf : config.safetensors;
  if (layout.pairs_adjacent && (weight.role == WeightRole::query || weight.role == WeightRole::key))
    return reordered(stored, [size = config.head_dim](std::int64_t row) { return interleaved_row(row, size); });
  if (layout.zero_centered_norms && weight.role == WeightRole::norm)
    return transformed(stored, [](float gain) { return 1 + gain; });
  if (format == FileFormat::gguf) return stored;
  if (weight.role == WeightRole::delta_decay) stored = transformed(stored, [](float log) { return -std::exp(log); });
  return with_tiled_heads(stored, weight, config.delta_net);
}

}  // namespace

StoredWeight rows_of(const StoredTensor& tensor, std::int64_t columns) {
  return {tensor.dtype, [first = tensor.bytes.data(), stride = stored_bytes(tensor.dtype, columns)](
                            std::int64_t row, std::string& /*scratch*/) { return first + row * stride; }};
}

std::vector<StoredWeight> find_weights(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                                       FileFormat format, StoredTensors tensors) {
  const std::vector<TensorPlace> places =
      place_weights(config, weights, format, [&](const std::string& name) { return tensors.contains(name); });
  std::map<std::string, StoredWeight> taken;
  std::vector<StoredWeight> found;
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const TensorPlace& place = places[index];
    StoredWeight& whole = taken[place.tensor];
    if (!whole.row) whole = take_place(tensors, place, weights[index]);
    const StoredWeight own =
        place.run == place.period ? whole : reordered(whole, [place](std::int64_t row) { return place.row_of(row); });
    found.push_back(as_on_device(own, weights[index], config, format));
  }
  require_all_taken(tensors);
  return found;
}

}  // namespace gpubench::workloads
