// What the `model` of the `whisper` workload names: a shape, and with it the weights if it is a real model.
#pragma once

#include "workloads/files/model_folder.hpp"
#include "workloads/models/whisper_config.hpp"

namespace gpubench::workloads {

struct WhisperCheckpoint {
  WhisperConfig config;
  std::vector<WhisperWeight> weights;
  std::vector<StoredTensor> stored;  // One for each weight, or none if they are to be generated.
  std::vector<MappedFile> files;     // What `stored` points into.

  double parameters() const;
  // The encoder's and the decoder's layers, the width, and a hash of every size: "4+4x384-1f0c5a7e".
  std::string fingerprint() const;
  // Keeps the first of the encoder's positions, for less audio than the model can take.
  void shorten_window(std::int64_t positions);
};

// A config.json or a Hugging Face folder. Only headers are read, and all that they say is checked.
// Throws BadInput, which names files but never the folders above them.
WhisperCheckpoint open_whisper_checkpoint(const std::filesystem::path& path);
WhisperCheckpoint whisper_checkpoint_from_config(std::string_view json);

}  // namespace gpubench::workloads
