// Readers of the containers that models come in. They know nothing of architectures, check every size against
// the bytes they are given, and throw BadInput. What they return points into those bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gpubench/tensor.hpp"
#include "workloads/files/settings.hpp"

namespace gpubench::workloads {

inline constexpr std::int64_t kMostStoredTensors = 1 << 16;

// Row-major, with quantized rows as whole GGUF blocks, one after another.
struct StoredTensor {
  DType dtype = DType::f32;
  Shape shape;
  std::string_view bytes;
};
using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

// Finds the tensor that starts `offset` bytes into a file's data, and checks that all of it is there.
StoredTensor locate_tensor(std::string_view name, DType dtype, Shape shape, std::string_view data,
                           std::uint64_t offset);
void add_tensor(StoredTensors& tensors, std::string_view name, StoredTensor tensor);
// Tensors that shared bytes would let a small file ask for any amount of memory.
void require_disjoint(const StoredTensors& tensors);

// A tensor of any type, as a GGUF header lists it.
struct GgufRecord {
  std::string_view name;
  Shape shape;
  std::uint32_t type = 0;
  std::uint64_t offset = 0;
};

// Reads the settings at once and the tensors on request, so that an architecture is refused before its types are.
class GgufHeader {
 public:
  explicit GgufHeader(std::string_view file);
  const ModelSettings& settings() const { return settings_; }
  std::vector<GgufRecord> records() const { return records_and_data().first; }
  StoredTensors tensors() const;

 private:
  std::pair<std::vector<GgufRecord>, std::string_view> records_and_data() const;

  std::string_view file_, tensor_records_;
  std::uint64_t tensor_count_ = 0;
  ModelSettings settings_;
};

StoredTensors read_safetensors(std::string_view file);
// The file names in a model.safetensors.index.json.
std::set<std::string> read_shard_names(std::string_view index);
// The members of an object at the top level get keys such as "rope_scaling.factor".
ModelSettings read_json_settings(std::string_view text);

}  // namespace gpubench::workloads
