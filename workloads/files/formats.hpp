// Readers of the containers that models come in. They know nothing of architectures, check every size against
// the bytes they are given, and throw BadInput. What they return points into those bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/tensor.hpp"
#include "workloads/files/settings.hpp"

namespace gpubench::workloads {

inline constexpr std::int64_t kMostStoredTensors = 1 << 16;
// Parsed JSON takes many times its size. The largest real headers and indexes are about half of this.
inline constexpr std::size_t kLongestJson = 8 << 20;

// Row-major, with quantized rows as whole GGUF blocks, one after another.
struct StoredTensor {
  DType dtype = DType::f32;
  Shape shape;
  std::string_view bytes;
};
using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

// Without the padding that quantized rows have on a device.
std::int64_t stored_bytes(DType type, std::int64_t elements);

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
  std::string_view data;  // From its start to the file's end.

  // Nothing for a type that is not known.
  std::optional<std::int64_t> bytes() const;
};

// Reads the settings at once and the tensors' records on request.
class GgufHeader {
 public:
  explicit GgufHeader(std::string_view file);
  const ModelSettings& settings() const { return settings_; }
  // These need only the header's own bytes, and have no `data`.
  std::vector<GgufRecord> records() const;
  // With their data, all of which must be there.
  std::vector<GgufRecord> located_records() const;

 private:
  std::string_view file_, tensor_records_;
  std::uint64_t tensor_count_ = 0;
  ModelSettings settings_;
};

// Throws UnsupportedModel for a type that gpubench does not read.
StoredTensors gguf_tensors(const std::vector<GgufRecord>& located);

// Says which tensors to read, whatever the others hold. Empty for all.
using TensorFilter = std::function<bool(std::string_view name)>;
// Bytes (U8) are given as i8.
StoredTensors read_safetensors(std::string_view file, const TensorFilter& wanted = {});
// The file names in a model.safetensors.index.json.
std::set<std::string> read_shard_names(std::string_view index);
// The members of an object get keys such as "rope_scaling.factor".
ModelSettings read_json_settings(std::string_view text);

}  // namespace gpubench::workloads
