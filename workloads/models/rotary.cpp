#include "workloads/models/rotary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

namespace gpubench::workloads {
namespace {

constexpr double kDefaultTheta = 10000;

double plain_frequency(const Rotary& rope, std::int64_t pair) {
  return std::pow(rope.theta, -2.0 * static_cast<double>(pair) / static_cast<double>(rope.dims()));
}

// `factor` is given a pair's number and its unscaled frequency.
template <class Factor>
void scale_frequencies(Rotary& rope, Rotary::Scaling scaling, const Factor& factor) {
  rope.scaling = scaling;
  for (std::int64_t j = 0; j < rope.dims() / 2; ++j) {
    const double plain = plain_frequency(rope, j);
    rope.frequencies[j] = static_cast<float>(plain * factor(static_cast<double>(j), plain));
  }
}

void scale_linearly(Rotary& rope) {
  scale_frequencies(rope, Rotary::Scaling::linear, [&](double, double) { return 1 / rope.factor; });
}

void scale_as_llama3(Rotary& rope, const ModelSettings& settings) {
  const double low = settings.positive("low_freq_factor"), high = settings.positive("high_freq_factor");
  const double context = settings.positive("original_max_position_embeddings");
  if (high <= low) throw BadInput("'high_freq_factor' must be above 'low_freq_factor'");
  scale_frequencies(rope, Rotary::Scaling::divisors, [&](double, double frequency) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    return kept + (1 - kept) / rope.factor;
  });
}

// Peng et al., 2023. Pairs that turn more than beta_fast times in the original context stay as they are, those that
// turn less than beta_slow times are slowed by the whole factor, and a ramp lies between.
void scale_as_yarn(Rotary& rope, bool truncate) {
  if (rope.theta <= 1 || rope.original_context == 0) throw BadInput("YaRN needs a base above 1 and a context length");
  const auto dims = static_cast<double>(rope.dims());
  const auto pair_that_turns = [&](double turns) {
    const double context = static_cast<double>(rope.original_context);
    return dims * std::log(context / (turns * 2 * std::numbers::pi)) / (2 * std::log(rope.theta));
  };
  const double fast = pair_that_turns(rope.beta_fast), slow = pair_that_turns(rope.beta_slow);
  const double low = std::max(truncate ? std::floor(fast) : fast, 0.0);
  const double high = std::min(truncate ? std::ceil(slow) : slow, dims - 1);
  scale_frequencies(rope, Rotary::Scaling::yarn, [&](double pair, double) {
    const double slowed = std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
    return 1 - slowed + slowed / rope.factor;
  });
}

template <class Number>
void divide_frequencies(std::vector<float>& frequencies, const std::vector<Number>& divisors, std::string_view name) {
  if (divisors.size() != frequencies.size()) {
    throw BadInput(fmt::format("'{}' must hold {} values", name, frequencies.size()));
  }
  for (std::size_t j = 0; j < frequencies.size(); ++j) {
    const bool is_usable = divisors[j] > 1e-30 && divisors[j] < 1e30;
    if (!is_usable) throw BadInput(fmt::format("'{}' must be above zero", name));
    frequencies[j] /= static_cast<float>(divisors[j]);
  }
}

// Ding et al., 2024.
void scale_as_longrope(Rotary& rope, const ModelSettings& settings) {
  if (rope.original_context < 2) throw BadInput("'original_max_position_embeddings' is missing");
  rope.scaling = Rotary::Scaling::longrope;
  rope.long_frequencies = rope.frequencies;
  divide_frequencies(rope.frequencies, settings.numbers("short_factor"), settings.full("short_factor"));
  divide_frequencies(rope.long_frequencies, settings.numbers("long_factor"), settings.full("long_factor"));
  rope.scale = std::sqrt(1 + std::log(std::max(rope.factor, 1.0)) / std::log(rope.original_context));
}

// One that may be given as 0.
double weight_in(const ModelSettings& settings, std::string_view key) {
  return settings.has(key) && settings.numbers(key) != std::vector{0.0} ? settings.positive(key) : 0;
}

UnsupportedModel unknown_scaling(const std::string& type) {
  return UnsupportedModel{
      fmt::format("RoPE scaling {} is not supported; linear, llama3, longrope and yarn are", in_quotes(type))};
}

}  // namespace

Rotary::Rotary(std::int64_t dims, double base) : theta(base), frequencies(dims / 2) {
  if (dims < 2 || dims % 2 != 0) throw BadInput(fmt::format("RoPE turns {} values of a head; that must be even", dims));
  scale_frequencies(*this, Scaling::none, [](double, double) { return 1.0; });
}

const std::vector<float>& Rotary::frequencies_for(std::int64_t context) const {
  return scaling == Scaling::longrope && context > original_context ? long_frequencies : frequencies;
}

std::vector<float> Rotary::divisors(const std::vector<float>& scaled) const {
  std::vector<float> all(scaled.size());
  for (std::int64_t j = 0; j < dims() / 2; ++j) all[j] = static_cast<float>(plain_frequency(*this, j)) / scaled[j];
  return all;
}

double Rotary::yarn_scale(double weight) const { return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1; }

Rotary rotary_from_json(const ModelSettings& model, const std::string& group, std::int64_t head_dim) {
  const ModelSettings settings = model.within(group);
  const double share = settings.positive("partial_rotary_factor", model.positive("partial_rotary_factor", 1));
  if (share > 1) throw BadInput("'partial_rotary_factor' must be at most 1");
  Rotary rope(static_cast<std::int64_t>(static_cast<double>(head_dim) * share),
              settings.positive("rope_theta", model.positive("rope_theta", kDefaultTheta)));

  const std::string type = settings.text("rope_type", settings.text("type", "default"));
  if (type == "default") return rope;
  if (type == "linear" || type == "llama3") {
    rope.factor = settings.positive("factor");
    type == "linear" ? scale_linearly(rope) : scale_as_llama3(rope, settings);
    return rope;
  }
  const std::int64_t trained = model.integer("max_position_embeddings", 1, kLongestContext, 0);
  constexpr std::string_view kOriginal = "original_max_position_embeddings";  // Phi-3 has it outside the group.
  rope.original_context =
      model.integer(kOriginal, 1, kLongestContext, settings.integer(kOriginal, 1, kLongestContext, trained));
  rope.factor = settings.positive(
      "factor",
      std::max(1.0, static_cast<double>(trained) / std::max(static_cast<double>(rope.original_context), 1.0)));
  if (type == "longrope" || type == "su" || (type == "yarn" && settings.has("long_factor"))) {
    scale_as_longrope(rope, settings);
  } else if (type == "yarn") {
    rope.beta_fast = settings.positive("beta_fast", rope.beta_fast);
    rope.beta_slow = settings.positive("beta_slow", rope.beta_slow);
    scale_as_yarn(rope, settings.flag("truncate", true));
    const double above = weight_in(settings, "mscale"), below = weight_in(settings, "mscale_all_dim");
    rope.scale = above > 0 && below > 0 ? rope.yarn_scale(above) / rope.yarn_scale(below) : rope.yarn_scale();
  } else {
    throw unknown_scaling(type);
  }
  rope.scale = settings.positive("attention_factor", rope.scale);
  return rope;
}

Rotary rotary_from_gguf(const ModelSettings& settings, std::int64_t head_dim) {
  Rotary rope(settings.integer("rope.dimension_count", 2, head_dim, head_dim),
              settings.positive("rope.freq_base", kDefaultTheta));
  const std::string type = settings.text("rope.scaling.type", "linear");
  if (type != "none") rope.factor = settings.positive("rope.scaling.factor", settings.positive("rope.scale_linear", 1));
  rope.original_context = settings.integer("rope.scaling.original_context_length", 0, kLongestContext,
                                           settings.integer("context_length", 0, kLongestContext, 0));
  if (type == "yarn") {
    rope.beta_fast = settings.positive("rope.scaling.yarn_beta_fast", rope.beta_fast);
    rope.beta_slow = settings.positive("rope.scaling.yarn_beta_slow", rope.beta_slow);
    scale_as_yarn(rope, true);  // As llama.cpp does, whatever the model's config said.
    rope.scale = rope.yarn_scale() / rope.yarn_scale(weight_in(settings, "rope.scaling.yarn_log_multiplier"));
  } else if (type != "linear" && type != "none" && type != "longrope") {
    throw unknown_scaling(type);
  } else if (rope.factor != 1) {
    scale_linearly(rope);
  }
  rope.scale *= settings.positive("rope.scaling.attn_factor", 1);
  return rope;
}

void apply_rope_tensors(Rotary& rope, StoredTensors& tensors) {
  const auto divide = [&](std::vector<float>& frequencies, const std::string& name) {
    const auto found = tensors.extract(name);
    if (!found || found.mapped().dtype != DType::f32 || found.mapped().shape != Shape{rope.dims() / 2}) {
      throw BadInput(fmt::format("tensor '{}' must be {} fp32 values", name, rope.dims() / 2));
    }
    std::vector<float> divisors(frequencies.size());
    std::memcpy(divisors.data(), found.mapped().bytes.data(), found.mapped().bytes.size());
    divide_frequencies(frequencies, divisors, name);
  };
  if (tensors.contains("rope_freqs.weight")) {
    rope.scaling = Rotary::Scaling::divisors;
    divide(rope.frequencies, "rope_freqs.weight");
  } else if (tensors.contains("rope_factors_long.weight")) {
    rope.scaling = Rotary::Scaling::longrope;
    rope.long_frequencies = rope.frequencies;
    divide(rope.frequencies, "rope_factors_short.weight");
    divide(rope.long_frequencies, "rope_factors_long.weight");
  }
}

}  // namespace gpubench::workloads
