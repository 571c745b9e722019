// Whisper (Radford et al., 2022): an encoder over a window of mel frames, and a decoder that attends to its output.
#pragma once

#include <cstdint>
#include <vector>

#include "workloads/models/whisper_weights.hpp"

namespace gpubench::workloads {

// What the transcription of one window keeps between routines.
struct WhisperState {
  struct Cache {
    TensorId keys, values;
  };
  TensorId encoded;  // [the encoder's positions, width]
  TensorId tokens, position, logits;
  std::vector<Cache> own, cross;  // By layer of the decoder.
};

// Room for `length` tokens. Only the caches are filled.
WhisperState add_whisper_state(const graph::Builder& setup, const WhisperWeights& weights, std::int64_t length);

// From `mel`, which is [1, mel bins, 1, frames], to state.encoded.
void emit_encoder(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state,
                  TensorId mel);
// From there to the cross-attention caches. It leaves the decoder at position 0.
void emit_cross_caches(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state);
// Takes in `tokens` more tokens, from a position no later than `max_position`, and picks the next.
void emit_decoder(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state,
                  std::int64_t tokens, std::int64_t max_position);

}  // namespace gpubench::workloads
