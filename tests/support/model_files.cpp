#include "tests/support/model_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "gpubench/quantize_block.hpp"
#include "graph/builder.hpp"
#include "io/files.hpp"
#include "suite/suite.hpp"
#include "workloads/files/checkpoint.hpp"
#include "workloads/llm_gguf.hpp"
#include "workloads/models/decoder_storage.hpp"

namespace gpubench::testing {
namespace {

constexpr std::size_t kAlignment = 32;

template <class T>
std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string counted_text(const std::string& text) { return raw<std::uint64_t>(text.size()) + text; }

std::string padded(std::string bytes) {
  bytes.resize((bytes.size() + kAlignment - 1) / kAlignment * kAlignment);
  return bytes;
}

std::string typed_value(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return raw(4U) + raw<std::uint32_t>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return raw(6U) + raw<float>(*real);
  if (const auto* flag = std::get_if<bool>(&value)) return raw(7U) + raw(*flag);
  return raw(8U) + counted_text(std::get<std::string>(value));
}

// A type's number in a file, and the planes of quantized.hpp in the order that a block holds them.
struct GgufType {
  std::uint32_t number = 0;
  std::vector<int> planes;
};

GgufType gguf_type(DType type) {
  switch (type) {
    case DType::q4_0: return {2, {1, 0}};
    case DType::q5_0: return {6, {2, 1, 0}};
    case DType::q8_0: return {8, {1, 0}};
    case DType::q4_k: return {12, {0}};
    case DType::q5_k: return {13, {0}};
    case DType::q6_k: return {14, {0, 1, 2, 3}};
    case DType::q4_1: return {3, {1, 0}};
    case DType::q5_1: return {7, {2, 1, 0}};
    case DType::q2_k: return {10, {1, 0, 2}};
    case DType::q3_k: return {11, {1, 0, 2, 3}};
    case DType::iq4_nl: return {20, {1, 0}};
    case DType::iq4_xs: return {23, {1, 0}};
    case DType::mxfp4: return {39, {1, 0}};
    default: return {};
  }
}

std::string stored_row(DType type, const Seeded& values, std::int64_t row, std::int64_t columns) {
  std::string bytes;
  if (!is_quantized(type)) {
    for (std::int64_t column = 0; column < columns; ++column) bytes += raw(values.real(row * columns + column));
    return bytes;
  }
  const BlockFormat format = block_format(type);
  std::vector<std::uint8_t> block(format.bytes);
  for (std::int64_t first = row * columns; first < (row + 1) * columns; first += format.weights) {
    quantize_block(type, block.data(), format.weights, 0, [&](int i) { return values.real(first + i); });
    for (const int plane : gguf_type(type).planes) {
      const auto start = block.begin() + format.offset(format.weights, 0, plane);
      bytes.append(start, start + format.field[plane].bytes);
    }
  }
  return bytes;
}

// With a head_dim, the halves of each head are interleaved.
FileTensor seeded_tensor(const workloads::DecoderWeight& weight, std::uint64_t seed, std::int64_t head_dim = 0) {
  FileTensor tensor{weight.name, gguf_type(weight.dtype).number, weight.shape};
  const Seeded values = graph::seeded_parameter(seed, weight.name, weight.shape);
  const std::int64_t rows = weight.shape.front();
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t source =
        head_dim == 0 ? row : row / head_dim * head_dim + row % 2 * (head_dim / 2) + row % head_dim / 2;
    tensor.bytes += stored_row(weight.dtype, values, source, weight.elements() / rows);
  }
  return tensor;
}

}  // namespace

Case llm_case(const std::vector<std::string>& words) {
  std::vector<std::string> command = {"llm", "max_time=1"};  // Alone, "llm" is the suite.
  command.insert(command.end(), words.begin(), words.end());
  return suite::load_suite(command).cases.at(0);
}

Job llm_job(const Case& benchmark, const DeviceInfo& device) {
  return find_workload("llm")->build(benchmark, {.device = device});
}

std::string weight_rows(const workloads::Checkpoint& model, std::size_t index) {
  const workloads::StoredWeight& stored = model.stored.at(index);
  const std::int64_t size = workloads::stored_bytes(stored.dtype, model.weights[index].columns());
  std::string rows, scratch;
  for (std::int64_t row = 0; row < model.weights[index].rows(); ++row) rows.append(stored.row(row, scratch), size);
  return rows;
}

std::string write_case_gguf(const TemporaryFolder& folder, const std::string& name,
                            const std::vector<std::string>& words) {
  const workloads::LlmGguf model(llm_case(words));
  std::string path = folder.write(name, "");
  model.write(io::Descriptor(open(path.c_str(), O_WRONLY)).get(), [] {});
  return path;
}

FileTensor& GgufFile::tensor(const std::string& name) {
  return tensors.at(std::ranges::find(tensors, name, &FileTensor::name) - tensors.begin());
}

std::string GgufFile::bytes() const {
  std::string header = "GGUF" + raw(3U) + raw<std::uint64_t>(tensors.size()) + raw<std::uint64_t>(settings.size() + 2);
  header +=
      counted_text("tokenizer.ggml.tokens") + raw(9U) + raw(8U) + raw(2UL) + counted_text("a") + counted_text("bc");
  header += counted_text("tokenizer.ggml.scores") + raw(9U) + raw(6U) + raw(2UL) + raw(0.5F) + raw(0.25F);
  for (const auto& [key, value] : settings) header += counted_text(key) + typed_value(value);
  std::string data;
  for (const FileTensor& tensor : tensors) {
    header += counted_text(tensor.name) + raw<std::uint32_t>(tensor.shape.size());
    for (auto axis = tensor.shape.rbegin(); axis != tensor.shape.rend(); ++axis) header += raw(*axis);
    data = padded(std::move(data));
    header += raw(tensor.gguf_type) + raw<std::uint64_t>(data.size());
    data += tensor.bytes;
  }
  return padded(header) + data;
}

GgufFile seeded_gguf(const std::string& config, std::uint64_t seed, const std::string& scheme) {
  workloads::Checkpoint model = workloads::checkpoint_from_config(config);
  const workloads::DecoderConfig& sizes = model.config;
  workloads::choose_storage(model.weights, sizes, scheme);
  const std::string family = contains(config, "qwen2") ? "qwen2" : "llama";
  constexpr double kTheta = 1000;
  GgufFile file{{{"general.architecture", family},
                 {"general.file_type", std::int64_t{scheme == "q4_k_m" ? 15 : 0}},
                 {family + ".embedding_length", sizes.width},
                 {family + ".feed_forward_length", sizes.mlp_width},
                 {family + ".block_count", sizes.layers},
                 {family + ".attention.head_count", sizes.heads},
                 {family + ".attention.head_count_kv", sizes.kv_heads},
                 {family + ".attention.key_length", sizes.head_dim},
                 {family + ".attention.layer_norm_rms_epsilon", double{sizes.epsilon}},
                 {family + ".rope.freq_base", kTheta}}};
  // Whatever the model's own base and scaling, these divisors lead to its frequencies.
  FileTensor divisors{"rope_freqs.weight", 0, {sizes.head_dim / 2}};
  for (std::int64_t j = 0; j < sizes.head_dim / 2; ++j) {
    divisors.bytes += raw<float>(std::pow(kTheta, -2.0 * j / sizes.head_dim) / sizes.rope.frequencies[j]);
  }
  file.tensors.push_back(divisors);
  for (const workloads::DecoderWeight& weight : model.weights) {
    const bool interleaved = family == "llama" && (contains(weight.name, "q_proj") || contains(weight.name, "k_proj"));
    file.tensors.push_back(seeded_tensor(weight, seed, interleaved ? sizes.head_dim : 0));
    file.tensors.back().name = weight.gguf_name;
  }
  return file;
}

std::vector<FileTensor> seeded_tensors(const std::string& config, std::uint64_t seed) {
  const workloads::Checkpoint model = workloads::checkpoint_from_config(config);
  std::vector<FileTensor> tensors;
  tensors.reserve(model.weights.size());
  for (const workloads::DecoderWeight& weight : model.weights) tensors.push_back(seeded_tensor(weight, seed));
  return tensors;
}

std::string safetensors_bytes(const std::vector<FileTensor>& tensors, const std::string& dtype) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const FileTensor& tensor : tensors) {
    header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", tensor.name,
                          tensor.safetensors_type.empty() ? dtype : tensor.safetensors_type,
                          fmt::join(tensor.shape, ","), data.size(), data.size() + tensor.bytes.size());
    data += tensor.bytes;
  }
  return counted_text(header + "}") + data;
}

std::string write_model_folder(const TemporaryFolder& folder, const std::string& name, const std::string& config,
                               const std::vector<FileTensor>& tensors, std::size_t shards) {
  folder.write(name + "/config.json", config);
  if (shards == 1) {
    folder.write(name + "/model.safetensors", safetensors_bytes(tensors));
    return folder.path(name);
  }
  std::vector<std::string> index;
  for (std::size_t shard = 0; shard < shards; ++shard) {
    const std::string file = fmt::format("model-{:05}-of-{:05}.safetensors", shard + 1, shards);
    std::vector<FileTensor> share;
    for (std::size_t i = shard; i < tensors.size(); i += shards) {
      share.push_back(tensors[i]);
      index.push_back(fmt::format(R"("{}":"{}")", tensors[i].name, file));
    }
    folder.write(fmt::format("{}/{}", name, file), safetensors_bytes(share));
  }
  folder.write(name + "/model.safetensors.index.json",
               fmt::format(R"({{"weight_map":{{{}}}}})", fmt::join(index, ",")));
  return folder.path(name);
}

}  // namespace gpubench::testing
