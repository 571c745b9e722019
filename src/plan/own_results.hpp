// What the user has measured, which goes before any published or estimated figure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cards/comparison.hpp"
#include "cards/llm_estimates.hpp"

namespace gpubench::plan {

class OwnResults {
 public:
  struct Cards {
    std::string id;
    std::size_t gpus = 1;
    bool operator==(const Cards&) const = default;
  };

  // Takes the file's decode and prefill results for one sequence, and returns what they ran on. A device that the
  // table lacks, such as a CPU, is added to it. Throws BadInput if the file has no such result.
  std::vector<Cards> add(const cards::Candidate& file, cards::CardTable& table);

  // Of this very model, on these cards, at about this depth.
  std::optional<cards::Figure> measured(const cards::Placement& placement, const cards::ModelSize& model,
                                        const cards::LlmTest& test) const;
  // Moves an estimate as far as the same cards' other results are from theirs.
  void scale(cards::Figure& estimate, const cards::LlmEstimator& estimator, const cards::Placement& placement,
             const cards::ModelSize& model, cards::Phase phase) const;

 private:
  struct Own {
    std::string card, model, weights;
    double parameters = 0;
    std::size_t gpus = 1;
    double gpu_layers = 0;
    cards::LlmTest test;
    cards::Figure figure;

    bool is_of(const cards::ModelSize& other) const;  // Whatever its weights.
  };
  std::vector<Own> results_;
};

}  // namespace gpubench::plan
