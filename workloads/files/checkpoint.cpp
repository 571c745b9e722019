#include "workloads/files/checkpoint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "io/text.hpp"
#include "workloads/models/family.hpp"

namespace gpubench::workloads {
namespace {

namespace fs = std::filesystem;

std::string commonest_type(const std::vector<DecoderWeight>& weights) {
  std::map<DType, std::int64_t> elements;
  for (const DecoderWeight& weight : weights) {
    // The tables of a small model can outweigh its layers, and often have a type of their own.
    if (weight.is_quantizable() && weight.layer != DecoderWeight::kNoLayer) elements[weight.dtype] += weight.elements();
  }
  return std::string(name_of(std::ranges::max_element(elements, {}, [](auto& entry) { return entry.second; })->first));
}

// A fingerprint is part of a case's id, so that of a model which saved results may hold must not change. These are the
// models that were hashed from their weights and a few settings; other GGUF files were hashed as they are listed.
bool is_plain_llama(const Checkpoint& model) {
  constexpr std::array kTypes = {DType::q8_0, DType::q4_0, DType::q5_0, DType::q4_k, DType::q5_k, DType::q6_k};
  const DecoderConfig& config = model.config;
  return (config.architecture == "llama" || config.architecture == "qwen2") && config.experts.count == 0 &&
         config.rope.scaling < Rotary::Scaling::yarn && std::ranges::all_of(model.stored, [&](const auto& stored) {
           return !is_quantized(stored.dtype) || std::ranges::count(kTypes, stored.dtype) > 0;
         });
}

std::string hash_of_settings(const Checkpoint& model) {
  const DecoderConfig& config = model.config;
  std::string facts = fmt::format("{} {} {} {} {} {}", config.heads, config.kv_heads, config.trained_context,
                                  config.window, config.epsilon, fmt::join(config.rope.frequencies, ","));
  for (const DecoderWeight& weight : model.weights)
    facts += fmt::format(" {} {}", weight.name, fmt::join(weight.shape, ","));
  for (const StoredWeight& stored : model.stored) facts += name_of(stored.dtype);
  if (!is_plain_llama(model)) {
    facts += fmt::format(" {} {} {} {} {} {}", config.architecture, config.experts.chosen, config.experts.renormalize,
                         config.delta_net.key_heads, config.attention_scale, config.sliding_rope.theta);
    for (const Mixer mixer : config.mixers) facts += std::to_string(static_cast<int>(mixer));
  }
  return fingerprint_of(config.layers, config.width, facts);
}

void attach(Checkpoint& checkpoint, StoredTensors tensors) {
  checkpoint.weights = list_weights(checkpoint.config);
  checkpoint.stored = find_weights(checkpoint.config, checkpoint.weights,
                                   checkpoint.is_gguf ? FileFormat::gguf : FileFormat::safetensors, std::move(tensors));
  for (std::size_t index = 0; index < checkpoint.weights.size(); ++index) {
    const DType stored = checkpoint.stored[index].dtype;
    if (checkpoint.weights[index].is_quantizable() || is_quantized(stored)) checkpoint.weights[index].dtype = stored;
  }
  checkpoint.scheme = commonest_type(checkpoint.weights);
  checkpoint.fingerprint = hash_of_settings(checkpoint);
}

// The name that a tensor has in a model of text alone, or "" if it is no part of that. Multimodal models put
// "language_model." before it, beside those of their encoders. Layers that only draft tokens are under "mtp.".
std::string text_model_name(std::string_view name, bool multimodal) {
  constexpr std::string_view kPrefix = "language_model.";
  // Older versions of transformers saved the frequencies too.
  if (name.ends_with(".rotary_emb.inv_freq")) return "";
  const std::size_t at = name.rfind(kPrefix);
  const bool is_prefixed = at != std::string_view::npos;
  if (is_prefixed) name.remove_prefix(at + kPrefix.size());
  if (name.starts_with("lm_head.")) return std::string(name);
  const std::string_view inner = name.starts_with("model.") ? name.substr(6) : name;
  if (inner.starts_with("layers.") || inner.starts_with("embed_tokens.") || inner.starts_with("norm."))
    return "model." + std::string(inner);
  return inner.starts_with("mtp.") || (multimodal && !is_prefixed) ? "" : std::string(name);
}

Checkpoint open_model_folder(const fs::path& folder) {
  if (std::error_code error; !fs::exists(folder / "config.json", error) && !error)
    throw BadInput("holds no model: neither a config.json nor a GGUF file");
  Checkpoint checkpoint;
  DecoderConfig& config = checkpoint.config;
  std::string quantizer;
  const bool multimodal = blaming("config.json", [&] {
    const ModelSettings settings = read_json_settings(read_config(folder / "config.json"));
    config = config_from_json(settings);
    quantizer = settings.text("quantization_config.quant_method", "");
    return settings.has("text_config");
  });
  const auto is_text = [&](std::string_view name) { return !text_model_name(name, multimodal).empty(); };
  StoredTensors tensors;
  for (auto& [stored_name, tensor] : read_folder_tensors(folder, checkpoint.files, is_text)) {
    std::string name = text_model_name(stored_name, multimodal);
    for (const auto& [ours, theirs] : config.safetensors.renames) name = renamed(name, theirs, ours);
    add_tensor(tensors, name, std::move(tensor));
  }
  // The two levels of such a config often disagree on this.
  if (multimodal) config.tied = !tensors.contains("lm_head.weight");
  if (config.tied) tensors.erase("lm_head.weight");
  const auto is_packed = [](const auto& entry) { return is_integer(entry.second.dtype); };
  if (!quantizer.empty() && quantizer != "mxfp4" && std::ranges::any_of(tensors, is_packed))
    throw UnsupportedModel(fmt::format("quantization by {} is not supported", in_quotes(quantizer)));
  attach(checkpoint, std::move(tensors));
  if (checkpoint.is_quantized()) checkpoint.scheme = name_of(DType::mxfp4);
  return checkpoint;
}

// Ollama keeps the image encoder in the same file, and layers past the last only draft tokens.
bool is_beside_the_model(const GgufRecord& record, std::int64_t layers, std::int64_t blocks) {
  if (record.name.starts_with("v.") || record.name.starts_with("mm.")) return true;
  if (!record.name.starts_with("blk.")) return false;
  const double layer = io::parse_number(record.name.substr(4, record.name.find('.', 4) - 4)).value_or(0);
  return layer >= static_cast<double>(layers) && layer < static_cast<double>(blocks);
}

Checkpoint checkpoint_of(const GgufModel& file) {
  Checkpoint checkpoint{.config = config_from_gguf(file.settings), .is_gguf = true, .files = file.files};
  DecoderConfig& config = checkpoint.config;
  std::vector<GgufRecord> records = file.records;
  const std::int64_t blocks = file.settings.integer(config.architecture + ".block_count", 1, kWidest);
  std::erase_if(records, [&](const GgufRecord& record) { return is_beside_the_model(record, config.layers, blocks); });
  StoredTensors tensors = gguf_tensors(records);

  const auto table = tensors.find("token_embd.weight");
  if (table == tensors.end()) throw BadInput("tensor 'token_embd.weight' is missing");
  config.vocabulary = table->second.shape.front();
  if (config.vocabulary > kLargestVocabulary) {
    throw BadInput(fmt::format("its vocabulary has more than {} tokens", kLargestVocabulary));
  }
  config.tied = !tensors.contains("output.weight");
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const auto has = [&](const char* name) { return tensors.contains(fmt::format("blk.{}.{}", layer, name)); };
    config.qkv_bias |= has("attn_q.bias");
    config.output_bias |= has("attn_output.bias");
    config.mlp_bias |= has("ffn_up.bias");
    if (has("ffn_up.weight") && config.mlp_width > 0) config.experts.dense_layers.insert(layer);
  }
  apply_rope_tensors(config.rope, tensors);
  if (config.rope.scaling == Rotary::Scaling::divisors) config.sliding_rope = config.rope;
  attach(checkpoint, std::move(tensors));

  // A mix cannot be told from its commonest type, so it is taken from what the file declares.
  const std::string declared = file.scheme();
  const bool is_plain = is_plain_llama(checkpoint);
  const bool is_mix = is_plain ? declared.starts_with("q4_k") || declared.starts_with("q5_k") || declared == "q6_k"
                               : declared != "fp32" && !declared.ends_with("16");
  if (checkpoint.is_quantized() && is_mix) checkpoint.scheme = declared;
  if (!is_plain) checkpoint.fingerprint = file.fingerprint();
  return checkpoint;
}

Checkpoint open_model_file(const fs::path& path) {
  const MappedFile file(path);
  refuse_lone_safetensors(path);
  const std::optional<GgufModel> gguf = open_gguf(path);
  return gguf ? checkpoint_of(*gguf) : checkpoint_from_config(read_config(path));
}

}  // namespace

bool Checkpoint::is_quantized() const {
  return std::ranges::any_of(stored, [](const StoredWeight& weight) { return gpubench::is_quantized(weight.dtype); });
}

Checkpoint checkpoint_from_config(std::string_view json) {
  Checkpoint checkpoint{.config = config_from_json(read_json_settings(json))};
  checkpoint.weights = list_weights(checkpoint.config);
  checkpoint.fingerprint = hash_of_settings(checkpoint);
  return checkpoint;
}

Checkpoint checkpoint_from_gguf(std::string_view file) {
  const GgufHeader header(file);
  return checkpoint_of({header.settings(), header.located_records()});
}

Checkpoint open_checkpoint(const fs::path& path) {
  return blaming(checkpoint_name(path), [&] {
    std::error_code ignored;  // Opening the file reports it.
    return fs::is_directory(path, ignored) ? open_model_folder(path) : open_model_file(path);
  });
}

}  // namespace gpubench::workloads
