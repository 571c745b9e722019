#include "workloads/files/checkpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "gpubench/errors.hpp"
#include "gpubench/seeded.hpp"
#include "workloads/files/gguf_types.hpp"

namespace gpubench::workloads {
namespace {

namespace fs = std::filesystem;

std::string commonest_type(const std::vector<LlamaWeight>& weights) {
  std::map<DType, std::int64_t> elements;
  for (const LlamaWeight& weight : weights) {
    // The tables of a small model can outweigh its layers, and often have a type of their own.
    const bool is_table = weight.role == LlamaWeight::Role::head || weight.role == LlamaWeight::Role::embedding;
    if (weight.is_matrix() && !is_table) elements[weight.dtype] += weight.elements();
  }
  return std::string(name_of(std::ranges::max_element(elements, {}, [](auto& entry) { return entry.second; })->first));
}

// Pairs each weight with its tensor.
void attach(Checkpoint& checkpoint, StoredTensors tensors, std::string LlamaWeight::*name_in_file) {
  for (LlamaWeight& weight : checkpoint.weights) {
    const std::string& name = weight.*name_in_file;
    StoredTensor tensor = take_tensor(tensors, name, weight.shape);
    if (weight.is_matrix()) {
      weight.dtype = tensor.dtype;
    } else if (is_quantized(tensor.dtype)) {
      throw BadInput(fmt::format("tensor '{}' is {}; only matrices may be quantized", name, name_of(tensor.dtype)));
    }
    checkpoint.stored.push_back(std::move(tensor));
  }
  require_all_taken(tensors);
  checkpoint.scheme = commonest_type(checkpoint.weights);
}

// Llama 3.1 and later store their RoPE scaling as a divisor for each frequency.
void divide_frequencies(std::vector<float>& frequencies, const StoredTensor& divisors) {
  if (divisors.dtype != DType::f32 || divisors.shape != Shape{std::ssize(frequencies)}) {
    throw BadInput(fmt::format("tensor 'rope_freqs.weight' must be {} fp32 values", frequencies.size()));
  }
  for (std::size_t j = 0; j < frequencies.size(); ++j) {
    float divisor = 0;
    std::memcpy(&divisor, divisors.bytes.data() + j * sizeof divisor, sizeof divisor);
    if (!std::isnormal(divisor) || divisor < 0) throw BadInput("tensor 'rope_freqs.weight' must be above zero");
    frequencies[j] /= divisor;
  }
}

// A mix cannot be told from its commonest type, so it is taken from general.file_type.
std::optional<std::string> declared_mix(const ModelSettings& settings) {
  const std::string name(
      gguf::name_at(gguf::kFileTypes, settings.integer("general.file_type", 0, std::int64_t{1} << 32, 0)));
  const bool is_mix = name.starts_with("q4_k") || name.starts_with("q5_k") || name == "q6_k";
  return is_mix ? std::optional(name) : std::nullopt;
}

Checkpoint open_folder(const fs::path& folder) {
  Checkpoint checkpoint =
      blaming("config.json", [&] { return checkpoint_from_config(read_config(folder / "config.json")); });
  StoredTensors tensors = read_folder_tensors(folder, checkpoint.files);
  // Older versions of transformers saved these too.
  std::erase_if(tensors, [](const auto& entry) { return entry.first.ends_with(".rotary_emb.inv_freq"); });
  if (checkpoint.config.tied) tensors.erase("lm_head.weight");
  attach(checkpoint, std::move(tensors), &LlamaWeight::name);
  return checkpoint;
}

Checkpoint open_file(const fs::path& path) {
  const MappedFile file(path);
  refuse_lone_safetensors(path);
  // Ollama and the Hugging Face cache keep GGUF files under bare hashes.
  const bool is_gguf = strcasecmp(path.extension().c_str(), ".gguf") == 0 || file.bytes().starts_with("GGUF");
  if (!is_gguf) return checkpoint_from_config(read_config(path));
  Checkpoint checkpoint = checkpoint_from_gguf(file.bytes());
  checkpoint.files.push_back(file);
  return checkpoint;
}

}  // namespace

bool Checkpoint::is_quantized() const {
  return std::ranges::any_of(stored, [](const StoredTensor& tensor) { return gpubench::is_quantized(tensor.dtype); });
}

std::string Checkpoint::fingerprint() const {
  std::string facts = fmt::format("{} {} {} {} {} {}", config.heads, config.kv_heads, config.trained_context,
                                  config.window, config.epsilon, fmt::join(config.frequencies, ","));
  for (const LlamaWeight& weight : weights) facts += fmt::format(" {} {}", weight.name, fmt::join(weight.shape, ","));
  for (const StoredTensor& tensor : stored) facts += name_of(tensor.dtype);
  return fmt::format("{}x{}-{:08x}", config.layers, config.width, seeded_bits(stream_key(0, facts), 0) >> 32);
}

Checkpoint checkpoint_from_config(std::string_view json) {
  Checkpoint checkpoint{.config = config_from_json(read_json_settings(json))};
  checkpoint.weights = list_weights(checkpoint.config);
  return checkpoint;
}

Checkpoint checkpoint_from_gguf(std::string_view file) {
  const GgufHeader header(file);
  const ModelSettings& settings = header.settings();
  if (settings.integer("split.count", 0, kMostStoredTensors, 1) > 1) {
    throw BadInput("is one part of a split model; join the parts with `llama-gguf-split --merge`");
  }
  Checkpoint checkpoint{.config = config_from_gguf(settings),
                        .is_gguf = true,
                        .pairs_adjacent = settings.text("general.architecture") == "llama"};
  StoredTensors tensors = gguf_tensors(header.located_records());

  LlamaConfig& config = checkpoint.config;
  const auto table = tensors.find("token_embd.weight");
  if (table == tensors.end()) throw BadInput("tensor 'token_embd.weight' is missing");
  config.vocabulary = table->second.shape.front();
  if (config.vocabulary > kLargestVocabulary) {
    throw BadInput(fmt::format("its vocabulary has more than {} tokens", kLargestVocabulary));
  }
  config.tied = !tensors.contains("output.weight");
  config.qkv_bias = tensors.contains("blk.0.attn_q.bias");
  config.output_bias = tensors.contains("blk.0.attn_output.bias");
  config.mlp_bias = tensors.contains("blk.0.ffn_up.bias");
  if (const auto divisors = tensors.extract("rope_freqs.weight")) {
    divide_frequencies(config.frequencies, divisors.mapped());
  }

  checkpoint.weights = list_weights(config);
  attach(checkpoint, std::move(tensors), &LlamaWeight::gguf_name);
  if (checkpoint.is_quantized()) checkpoint.scheme = declared_mix(settings).value_or(checkpoint.scheme);
  return checkpoint;
}

Checkpoint open_checkpoint(const fs::path& path) {
  return blaming(checkpoint_name(path), [&] {
    std::error_code ignored;  // Opening the file reports it.
    return fs::is_directory(path, ignored) ? open_folder(path) : open_file(path);
  });
}

}  // namespace gpubench::workloads
