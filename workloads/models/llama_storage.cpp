#include "workloads/models/llama_storage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "gpubench/quantized.hpp"

namespace gpubench::workloads {
namespace {

using Role = LlamaWeight::Role;

// The first and last eighth of the layers, and every third one between.
bool is_sensitive(std::int64_t layer, std::int64_t layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

DType wanted_type(const LlamaWeight& weight, const LlamaConfig& config, std::string_view scheme) {
  const bool mixed = scheme == "q4_k_m";
  const DType type = mixed ? DType::q4_k : dtype_named(scheme).value();
  if (!is_quantized(type) || type == DType::q8_0) return type;
  if (weight.role == Role::head) return DType::q6_k;
  if (!mixed || (weight.role != Role::value && weight.role != Role::down)) return type;
  if (is_sensitive(weight.layer, config.layers)) return DType::q6_k;
  const bool is_70b = config.layers == 80 && config.kv_heads != config.heads;
  return is_70b && weight.role == Role::value && config.width % 256 == 0 ? DType::q5_k : type;
}

DType fitting_type(DType type, std::int64_t columns) {
  if (columns % block_format(type).weights == 0) return type;
  if (columns % block_format(DType::q8_0).weights != 0) return DType::f16;
  return type == DType::q4_k ? DType::q5_0 : DType::q8_0;
}

}  // namespace

std::optional<std::string> choose_storage(std::vector<LlamaWeight>& weights, const LlamaConfig& config,
                                          std::string_view scheme) {
  std::set<std::string_view> substitutes;
  int matrices = 0, substituted = 0;
  for (LlamaWeight& weight : weights) {
    if (!weight.is_matrix()) continue;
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
