// Where each of a decoder's weights lies in a file: in which tensor, and in which of its rows.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "workloads/models/decoder_weights.hpp"

namespace gpubench::workloads {

struct TensorPlace {
  std::string tensor;
  Shape shape;  // The tensor's, with an axis for experts, and as it is before any transposing.
  bool transposed = false;
  // Of every `period` rows of the tensor, the weight has `run`, from `first` on. A vector's rows are its elements.
  std::int64_t period = 1, first = 0, run = 1;

  std::int64_t row_of(std::int64_t row) const { return row / run * period + first + row % run; }
};

enum class FileFormat : std::uint8_t { safetensors, gguf };

// One for each weight. `holds` says whether the file has the tensor of an optional packing. Safetensors have our names,
// as they are once a reader has undone the layout's renames.
std::vector<TensorPlace> place_weights(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                                       FileFormat format, const std::function<bool(const std::string&)>& holds);

// With the first `from` in it, if any, made `to`.
std::string renamed(std::string name, const std::string& from, const std::string& to);

}  // namespace gpubench::workloads
