// How llama.cpp runs any model on any rig: where the model goes, and how fast it is there (docs/buying.md).
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "cards/figure.hpp"
#include "cards/mixed_model.hpp"
#include "cards/model_size.hpp"
#include "cards/rig.hpp"

namespace gpubench::cards {

enum class Phase : std::uint8_t { decode, prefill };

// One of llama-bench's tests.
struct LlmTest {
  Phase phase = Phase::decode;
  double depth = 0;
  double tokens = phase == Phase::decode ? 128 : 512;
  double micro_batch = kMicroBatch;
};

struct PublishedLlm {
  const Published* row = nullptr;
  const Card* card = nullptr;
  int cards = 1;
  ModelSize model;
  LlmTest test;
};

// The table's sound llama.cpp results with the whole model on the cards, if the model's sizes are known.
std::vector<PublishedLlm> published_llm(const CardTable& table);

// Why published results cannot support an estimate for this card, or "".
std::string_view why_no_llm_estimate(const Card& card);

// Weights, cache and working room, on this many GPUs.
double memory_needed(const ModelSize& model, double context, std::size_t gpus = 1);

struct Placement {
  struct Share {
    const Card* card = nullptr;
    double layers = 0;  // As a part of the whole.
  };
  std::vector<Share> gpus;  // Those that it uses; none if it cannot run.
  double memory_bytes = 0;  // What it needs to be wholly on the GPUs.
  double host_bytes = 0;    // Of experts that have to stay in host memory.

  bool fits() const { return !gpus.empty() && host_bytes == 0; }
};

// The table must outlive it.
class LlmEstimator {
 public:
  explicit LlmEstimator(const CardTable& table) : published_(published_llm(table)) {}

  // By layers, on the fastest GPUs that hold it.
  Placement place(const Rig& rig, const ModelSize& model, double context) const;

  // A published figure for this rig or for the GPUs that the model uses, or else the estimate.
  std::optional<Figure> figure(const Rig& rig, const Placement& placement, const ModelSize& model,
                               const LlmTest& test) const;
  // The fitted figure, even where one is published.
  std::optional<Figure> estimate(const Placement& placement, const ModelSize& model, const LlmTest& test) const;

 private:
  std::optional<Figure> published(const Card& card, std::size_t count, const ModelSize& model,
                                  const LlmTest& test) const;
  MixedModel::Prediction predict(const Card& card, std::size_t gpus, const ModelSize& model, const LlmTest& test) const;

  std::vector<PublishedLlm> published_;
  // Both are filled as they are needed: a search asks the same of a card thousands of times.
  mutable std::array<std::optional<MixedModel>, 2> fits_;
  mutable std::map<std::pair<const Card*, std::vector<double>>, MixedModel::Prediction> predictions_;
};

}  // namespace gpubench::cards
