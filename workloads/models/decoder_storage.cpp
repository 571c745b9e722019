#include "workloads/models/decoder_storage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "gpubench/quantized.hpp"

namespace gpubench::workloads {
namespace {

// The first and last eighth of the layers, and every third one between.
bool is_sensitive(std::int64_t layer, std::int64_t layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

// The type that a mix has for most matrices.
DType base_type(std::string_view scheme) {
  if (scheme == "mxfp4") return DType::q8_0;
  return dtype_named(scheme.ends_with("_m") ? scheme.substr(0, scheme.size() - 2) : scheme).value();
}

// llama.cpp takes a packed q, k and v for a V matrix, and DeltaNet's too.
bool counts_as_value(const DecoderWeight& weight, const DecoderConfig& config) {
  if (weight.role != WeightRole::query && weight.role != WeightRole::key)
    return weight.role == WeightRole::value || weight.role == WeightRole::delta_qkv;
  return std::ranges::any_of(
      config.gguf.packings, [](const Packing& packing) { return packing.weights.back() == "self_attn.v_proj.weight"; });
}

DType value_type(std::int64_t layer, const DecoderConfig& config, std::string_view scheme) {
  if (config.experts.count == 8) return DType::q8_0;
  DType type = base_type(scheme);
  if (scheme == "iq4_xs") return config.heads / config.kv_heads >= 4 ? DType::q5_k : type;
  if (scheme == "q3_k_m") {
    type = layer < 2 ? DType::q5_k : DType::q4_k;
  } else if (is_sensitive(layer, config.layers)) {
    return DType::q6_k;
  }
  const bool is_70b = config.layers == 80 && config.kv_heads != config.heads;
  return is_70b && config.width % 256 == 0 ? DType::q5_k : type;
}

DType down_type(std::int64_t layer, std::int64_t layers, std::string_view scheme) {
  if (scheme == "q3_k_m") return layer < layers / 16 ? DType::q5_k : DType::q4_k;
  if (scheme == "iq4_xs") return layer < layers / 8 ? DType::q5_k : DType::iq4_xs;
  return is_sensitive(layer, layers) ? DType::q6_k : base_type(scheme);
}

DType wanted_type(const DecoderWeight& weight, const DecoderConfig& config, std::string_view scheme) {
  if (scheme == "mxfp4") {
    // llama.cpp would leave a model without experts all in q8_0, which `weights` can ask for by that name.
    const bool is_mlp = weight.role == WeightRole::up || weight.role == WeightRole::down;
    if (config.experts.count > 0 ? weight.experts > 0 : is_mlp) return DType::mxfp4;
  }
  const DType type = base_type(scheme);
  if (!is_quantized(type) || type == DType::q8_0) return type;
  if (weight.role == WeightRole::head) return DType::q6_k;
  if (!scheme.ends_with("_m") && scheme != "iq4_xs") return type;
  if (counts_as_value(weight, config)) return value_type(weight.layer, config, scheme);
  if (weight.role == WeightRole::down) return down_type(weight.layer, config.layers, scheme);
  const bool is_like_mixtral = config.experts.count == 8;
  if (weight.role == WeightRole::key && is_like_mixtral) return DType::q8_0;
  if (weight.role != WeightRole::output) return type;
  return is_like_mixtral ? DType::q5_k : scheme == "q3_k_m" ? DType::q4_k : type;
}

DType fitting_type(DType type, std::int64_t columns) {
  if (columns % block_format(type).weights == 0) return type;
  if (columns % block_format(DType::q8_0).weights != 0) return DType::f16;
  switch (type) {
    case DType::q2_k:
    case DType::q3_k: return DType::q4_0;
    case DType::iq4_xs: return DType::iq4_nl;
    case DType::q4_k: return DType::q5_0;
    case DType::q5_k: return DType::q5_1;
    default: return DType::q8_0;
  }
}

}  // namespace

std::optional<std::string> choose_storage(std::vector<DecoderWeight>& weights, const DecoderConfig& config,
                                          std::string_view scheme) {
  std::set<std::string_view> substitutes;
  int matrices = 0, substituted = 0;
  for (DecoderWeight& weight : weights) {
    if (!weight.is_quantizable()) continue;
    const DType wanted = wanted_type(weight, config, scheme);
    weight.dtype = fitting_type(wanted, weight.shape[1]);
    ++matrices;
    if (weight.dtype == wanted) continue;
    ++substituted;
    substitutes.insert(name_of(weight.dtype));
  }
  if (substituted == 0) return std::nullopt;
  return fmt::format(
      "as in llama.cpp, {} is used for {} of the {} matrices, whose width is not a whole number of blocks",
      fmt::join(substitutes, " or "), substituted, matrices);
}

}  // namespace gpubench::workloads
