// What `model` names: a shape, and with it the weights if it is a real model.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/files/gguf_model.hpp"
#include "workloads/files/model_folder.hpp"
#include "workloads/files/stored_weights.hpp"

namespace gpubench::workloads {

struct Checkpoint {
  DecoderConfig config;
  std::vector<DecoderWeight> weights;  // Matrices have the types of their stored tensors.
  std::vector<StoredWeight> stored;    // One for each weight, or none if they are to be generated.
  std::string scheme;                  // What `weights` calls the stored types: "bf16", "q4_k_m".
  std::string fingerprint;             // The layers, the width, and a hash of the sizes and types: "30x576-1f0c5a7e".
  bool is_gguf = false;
  std::vector<MappedFile> files;  // What `stored` points into.

  bool has_weights() const { return !stored.empty(); }
  bool is_quantized() const;
};

// A config.json, a Hugging Face folder or a .gguf file. Only headers are read, and all that they say is checked.
// Throws BadInput, which names files but never the folders above them.
Checkpoint open_checkpoint(const std::filesystem::path& path);

Checkpoint checkpoint_from_config(std::string_view json);
// The result points into `file`, which is a whole model.
Checkpoint checkpoint_from_gguf(std::string_view file);

}  // namespace gpubench::workloads
