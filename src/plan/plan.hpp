// Which rig to buy for some models (docs/buying.md).
#pragma once

#include <compare>
#include <cstddef>
#include <optional>
#include <vector>

#include "cards/llm_estimates.hpp"
#include "plan/own_results.hpp"
#include "plan/prices.hpp"

namespace gpubench::plan {

struct Question {
  std::vector<cards::Rig> rigs;
  bool search = false;  // Also among the cards that have a price.
  std::vector<cards::ModelSize> models;
  double context = 0, depth = 0;
  std::vector<Price> prices;
  std::optional<double> budget, max_watts;
  OwnResults own;
};

// A greater one is the better rig.
struct Merit {
  bool within_limits = false;
  std::size_t fitting = 0, running = 0;  // Models; the second also counts those with experts in host memory.
  double decode = 0;                     // Their geometric mean, or 0 if one has no figure.

  auto operator<=>(const Merit&) const = default;
};

struct RigPlan {
  struct Run {
    cards::Placement placement;
    std::optional<cards::Figure> decode, prefill;
    double shorter_context = 0;  // At which it would fit, if it does not.
  };
  cards::Rig rig;
  std::optional<double> price, watts;
  bool over_budget = false, over_watts = false;
  std::vector<Run> runs;  // For each model.
  Merit merit;
};

struct Plan {
  // Ranked if they were searched for or there is a limit, and otherwise as they were named.
  std::vector<RigPlan> rigs;
  std::size_t considered = 0;  // Rigs within the limits, shown or not.
  std::size_t peers = 0;       // Those of them that hold as many models as the best does, itself included.
  // Places in `rigs`. The second is the peer that decodes fastest for its price.
  std::optional<std::size_t> best, best_value;
};

Plan make_plan(const Question& question, const cards::CardTable& table);

}  // namespace gpubench::plan
