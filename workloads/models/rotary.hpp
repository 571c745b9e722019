// Rotary positions (RoPE), and the ways in which models stretch them to longer contexts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "workloads/files/formats.hpp"

namespace gpubench::workloads {

inline constexpr std::int64_t kLongestContext = std::int64_t{1} << 40;

struct Rotary {
  // `divisors` is any scaling that only a list can state, such as Llama 3's.
  enum class Scaling : std::uint8_t { none, linear, divisors, yarn, longrope };

  Rotary() = default;
  // Turns the first `dims` values of each head.
  Rotary(std::int64_t dims, double base);

  std::int64_t dims() const { return 2 * std::ssize(frequencies); }
  // LongRoPE has other frequencies for a whole sequence once that is longer than the original context.
  const std::vector<float>& frequencies_for(std::int64_t context) const;
  // What the unscaled frequencies are divided by to give these.
  std::vector<float> divisors(const std::vector<float>& scaled) const;
  // YaRN's usual `scale`.
  double yarn_scale(double weight = 1) const;

  double theta = 0;
  std::vector<float> frequencies, long_frequencies;  // The angle per position for each pair, after any scaling.
  double scale = 1;                                  // Of the values that are turned.
  Scaling scaling = Scaling::none;
  double factor = 1, beta_fast = 32, beta_slow = 1;
  std::int64_t original_context = 0;
};

// `group` holds the RoPE settings, as "rope_parameters" does; what it lacks is taken from the model's own.
Rotary rotary_from_json(const ModelSettings& model, const std::string& group, std::int64_t head_dim);
// The settings are those within the architecture's name.
Rotary rotary_from_gguf(const ModelSettings& settings, std::int64_t head_dim);
// Takes out a GGUF file's lists of divisors, and applies them.
void apply_rope_tensors(Rotary& rope, StoredTensors& tensors);

}  // namespace gpubench::workloads
