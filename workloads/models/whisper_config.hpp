// The sizes of a Whisper model, and the list of its weights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/tensor.hpp"
#include "workloads/files/settings.hpp"

namespace gpubench::workloads {

struct WhisperConfig {
  static constexpr std::int64_t kPositionsPerSecond = 50;  // Frames are 10 ms apart, and the encoder halves them.
  static constexpr int kTaps = 3;                          // Of both convolutions.

  struct Stack {
    std::int64_t layers = 0, heads = 0, mlp_width = 0, positions = 0;
  };
  std::int64_t width = 0, mel_bins = 0, vocabulary = 0;
  Stack encoder, decoder;
  bool tied = true;  // The head is the embedding table.
};

// Throws BadInput, naming what is missing, out of range or not supported.
WhisperConfig whisper_config_from_json(const ModelSettings& settings);

struct WhisperWeight {
  std::string name;  // As transformers has it.
  Shape shape;
};

// A tied table appears once.
std::vector<WhisperWeight> list_weights(const WhisperConfig& config);

}  // namespace gpubench::workloads
