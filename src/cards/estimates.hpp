// What a card can be expected to do: a published figure where there is one, and an estimate elsewhere.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cards/card_table.hpp"
#include "cards/estimated_cases.hpp"
#include "cards/fit.hpp"
#include "cards/llm_estimates.hpp"

namespace gpubench::cards {

// Fits each case to the table's published rows. The table must outlive it.
class Estimator {
 public:
  explicit Estimator(const CardTable& table);

  // Nothing if the case does not fit in the card's memory, or the table lacks a peak that the estimate needs.
  std::optional<Figure> figure(const EstimatedCase& benchmark, const Card& card) const;
  // The fitted figure, even where one is published. Not for a language model, which `llm` estimates.
  std::optional<Figure> estimate(const EstimatedCase& benchmark, const Card& card) const;

  const LlmEstimator& llm() const;

 private:
  const CardTable& table_;
  std::map<std::string, Fit> fits_;
  mutable std::optional<LlmEstimator> llm_;
};

}  // namespace gpubench::cards
