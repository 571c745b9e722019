#include "workloads/files/tensor_places.hpp"

#include <fmt/format.h>

#include <map>

namespace gpubench::workloads {
namespace {

// Of a tensor with this many rows like the weight's.
Shape shape_in_file(const DecoderWeight& weight, std::int64_t rows) {
  Shape shape = weight.experts > 0 ? Shape{weight.experts, rows / weight.experts} : Shape{rows};
  if (weight.is_matrix()) shape.push_back(weight.columns());
  return shape;
}

}  // namespace

std::vector<TensorPlace> place_weights(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                                       FileFormat format, const std::function<bool(const std::string&)>& holds) {
  const bool is_gguf = format == FileFormat::gguf;
  std::vector<TensorPlace> places;
  std::map<std::string, std::size_t> index_of;
  for (const DecoderWeight& weight : weights) {
    std::string name = weight.gguf_name;
    for (const auto& [ours, theirs] : config.gguf.renames) name = renamed(name, ours, theirs);
    index_of[weight.name] = places.size();
    places.push_back(
        {is_gguf ? name : weight.name, shape_in_file(weight, weight.rows()), false, weight.rows(), 0, weight.rows()});
  }
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string prefix = layer_prefix(layer);
    for (const Packing& packing : (is_gguf ? config.gguf : config.safetensors).packings) {
      const std::string tensor = (is_gguf ? fmt::format("blk.{}.", layer) : prefix) + packing.tensor;
      if (!index_of.contains(prefix + packing.weights.front()) || (packing.optional && !holds(tensor))) continue;
      std::int64_t rows = 0, first = 0;
      for (const std::string& name : packing.weights) rows += weights[index_of.at(prefix + name)].rows();
      for (const std::string& name : packing.weights) {
        const std::size_t index = index_of.at(prefix + name);
        const std::int64_t run = weights[index].rows() / packing.runs;
        places[index] = {tensor, shape_in_file(weights[index], rows), packing.transposed, rows / packing.runs, first,
                         run};
        first += run;
      }
    }
  }
  return places;
}

std::string renamed(std::string name, const std::string& from, const std::string& to) {
  if (const std::size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
  return name;
}

}  // namespace gpubench::workloads
