// What a card can be expected to do: a published figure where there is one, and an estimate elsewhere.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "cards/card_table.hpp"
#include "cards/estimated_cases.hpp"
#include "cards/fit.hpp"

namespace gpubench::cards {

enum class Basis : std::uint8_t { measured, published, estimated };

std::string_view name_of(Basis basis);

struct Figure {
  double value = 0, low = 0, high = 0;
  Basis basis = Basis::estimated;
  std::string origin;  // The software and the source.
};

// Fits each case to the table's published rows. The table must outlive it.
class Estimator {
 public:
  explicit Estimator(const CardTable& table);

  // Nothing if the case does not fit in the card's memory, or the table lacks a peak that the estimate needs.
  std::optional<Figure> figure(const EstimatedCase& benchmark, const Card& card) const;
  // The fitted figure, even where one is published.
  std::optional<Figure> estimate(const EstimatedCase& benchmark, const Card& card) const;

 private:
  const CardTable& table_;
  std::map<std::string, Fit> fits_;
};

}  // namespace gpubench::cards
