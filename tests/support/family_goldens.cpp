#include "tests/support/family_goldens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "graph/builder.hpp"
#include "tests/support/paths.hpp"

namespace gpubench::testing {
namespace {

const nlohmann::json& family_models() {
  static const nlohmann::json all = nlohmann::json::parse(std::ifstream(data_path("families.json"))).at("models");
  return all;
}

// Norms, biases and sinks lie around their mean. Values that transformers itself starts at random are listed.
FileTensor family_tensor(const nlohmann::json& model, const std::string& name, const nlohmann::json& entry) {
  FileTensor tensor{.name = name, .shape = entry.at("shape").get<Shape>()};
  const bool is_vector = tensor.shape.size() == 1 || name.ends_with("bias");
  const double scale = name.ends_with("sinks") ? 1 : is_vector ? 0.2 : std::sqrt(3.0 / tensor.shape.back());
  const Seeded seeded{stream_key(model.at("seed"), name), scale, entry.value("mean", 0.0)};
  std::vector<float> values = model.at("values").value(name, std::vector<float>{});
  const std::int64_t count = Tensor{.shape = tensor.shape}.elements();
  while (std::ssize(values) < count) values.push_back(seeded.real(std::ssize(values)));
  tensor.bytes.assign(reinterpret_cast<const char*>(values.data()), count * sizeof(float));
  return tensor;
}

FileTensor seeded_bytes(std::uint64_t seed, const std::string& name, const Shape& shape, int least, int count) {
  FileTensor tensor{.name = name, .shape = shape, .safetensors_type = "U8"};
  const Seeded values = graph::seeded_integers(seed, name, count);
  tensor.bytes.resize(Tensor{.shape = shape}.elements());
  for (std::int64_t i = 0; i < std::ssize(tensor.bytes); ++i)
    tensor.bytes[i] = static_cast<char>(least + values.integer(i));
  return tensor;
}

}  // namespace

std::vector<std::string> FamilyGolden::words(const std::string& model) const {
  return {"model=" + model, "dtype=fp32", fmt::format("prompt={}", prompt), fmt::format("generate={}", tokens.size()),
          fmt::format("seed={}", seed)};
}

std::vector<std::string> family_golden_names() {
  std::vector<std::string> names;
  for (const nlohmann::json& model : family_models()) names.push_back(model.at("name"));
  return names;
}

FamilyGolden family_golden(const std::string& name) {
  const std::vector<std::string> names = family_golden_names();
  const nlohmann::json& model = family_models().at(std::ranges::find(names, name) - names.begin());
  FamilyGolden golden{name,
                      model.at("config").dump(),
                      model.at("seed"),
                      model.at("prompt"),
                      model.at("parameters"),
                      model.at("tokens"),
                      model.at("top_logits")};
  for (const auto& [stem, entry] : model.at("tensors").items()) {
    for (const int layer : entry.value("layers", std::vector{-1})) {
      const std::string full = layer < 0 ? stem : fmt::format("model.layers.{}.{}", layer, stem);
      const Shape shape = entry.at("shape");
      if (!name.ends_with("mxfp4") || shape.size() != 3) {
        golden.tensors.push_back(family_tensor(model, full, entry));
        continue;
      }
      golden.tensors.push_back(
          seeded_bytes(golden.seed, full + "_blocks", {shape[0], shape[2], shape[1] / 32, 16}, 0, 256));
      golden.tensors.push_back(
          seeded_bytes(golden.seed, full + "_scales", {shape[0], shape[2], shape[1] / 32}, 121, 3));
    }
  }
  return golden;
}

std::vector<FileTensor> with_experts_apart(const FamilyGolden& golden) {
  if (golden.name.starts_with("gpt_oss")) return golden.tensors;
  const bool is_mixtral = golden.name == "mixtral";
  std::vector<FileTensor> tensors;
  for (FileTensor tensor : golden.tensors) {
    if (is_mixtral && contains(tensor.name, ".mlp."))
      tensor.name.replace(tensor.name.find("mlp"), 3, "block_sparse_moe");
    if (!contains(tensor.name, ".experts.")) {
      tensors.push_back(tensor);
      continue;
    }
    std::vector<const char*> parts = {is_mixtral ? "w2" : "down_proj"};
    if (tensor.name.ends_with("gate_up_proj")) parts = {is_mixtral ? "w1" : "gate_proj", is_mixtral ? "w3" : "up_proj"};
    const std::size_t count = tensor.shape[0] * parts.size(), size = tensor.bytes.size() / count;
    for (std::size_t i = 0; i < count; ++i) {
      tensors.push_back({.name = fmt::format("{}.{}.{}.weight", tensor.name.substr(0, tensor.name.rfind('.')),
                                             i / parts.size(), parts[i % parts.size()]),
                         .shape = {tensor.shape[1] / std::ssize(parts), tensor.shape[2]},
                         .bytes = tensor.bytes.substr(i * size, size)});
    }
  }
  return tensors;
}

}  // namespace gpubench::testing
