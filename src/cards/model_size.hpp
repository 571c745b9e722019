// What a language model's speed and memory depend on: its sizes, whatever its architecture.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpubench::cards {

// llama.cpp takes a prompt this many tokens at a time, unless told otherwise.
inline constexpr double kMicroBatch = 512;

struct ModelSize {
  struct Weights {
    double parameters = 0, bytes = 0;
    double unaligned = 0;  // Parameters in rows that are no whole number of K-quant blocks.

    void add_matrix(double rows, double columns);
    Weights& operator+=(const Weights& other);
  };
  // Layers whose attention is alike.
  struct Attention {
    double layers = 1, heads = 0;
    double window = 0;       // 0 for full attention.
    double cache_bytes = 0;  // Of one token in one layer, in fp16.
    double flops = 0;        // For one query and one cached token in one layer.
  };

  std::string name, weights;  // "qwen3-8b", "q4_k_m"
  std::string family;         // "qwen3_moe", or as a GGUF file spells it.
  double layers = 0, expert_layers = 0, recurrent_layers = 0;
  double width = 0, vocabulary = 0;
  double trained_context = 0;  // 0 if not known.
  Weights embedding;           // Nothing if the head doubles as it.
  Weights head, dense, experts;
  double expert_share = 0;        // Of the experts, for one token.
  bool experts_in_mxfp4 = false;  // As the model was released; quantizing leaves them so.
  std::vector<Attention> attention;
  double state_bytes = 0;  // Of the recurrent layers.
  std::vector<std::string> assumptions;

  void add_attention(const Attention& layer);

  double parameters() const { return embedding.parameters + head.parameters + dense.parameters + experts.parameters; }
  double active_parameters() const { return head.parameters + dense.parameters + expert_share * experts.parameters; }
  double weight_bytes() const { return embedding.bytes + head.bytes + dense.bytes + experts.bytes; }
  double active_bytes() const { return head.bytes + dense.bytes + expert_share * experts.bytes; }
  double cache_bytes(double context) const;

  bool is_quantized() const;
  bool has_k_quants() const;  // Or I-quants: both take more arithmetic to unpack than Q4_0, Q8_0 and MXFP4.
};

// Whatever they are called: a fine-tune runs as fast as the model that it was made from.
bool is_same_size(const ModelSize& a, const ModelSize& b);

// The weight mixtures of llama.cpp, as --weights takes them.
std::vector<std::string> mixture_names();
// "q4_k_m" for "Q4_K_M", and "fp16" for "F16". "" if there is no such mixture.
std::string mixture_named(std::string_view name);
// Works out the bytes. "" means the usual download: Q4_K_M, or MXFP4 for a model that was released in it.
void set_weights(ModelSize& model, std::string_view mixture);

// In every `period` layers of this family, all but the last have a sliding window. 0 if llama.cpp gives none one.
int sliding_period(std::string_view family);

// A Hugging Face config.json of any decoder, without its bytes. Throws BadInput.
ModelSize size_from_config(std::string name, std::string_view json);

// The smallest first, without their bytes.
const std::vector<ModelSize>& builtin_models();

}  // namespace gpubench::cards
