// What a plan says in words, on the screen and in its JSON.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace gpubench::plan {

// "460", "1200.50"
std::string price_text(double price);

// Which rig is best, and why.
std::string summary_of(const Question& question, const Plan& plan);

// What speaks against buying it, in a few words each, with the cards or the rig that each is about.
struct Caution {
  std::string text, subject;
};
std::vector<Caution> cautions_of(const Question& question, const RigPlan& rig);

// What had to be assumed of the model.
std::vector<std::string> assumptions_of(const Question& question, const cards::ModelSize& model);

}  // namespace gpubench::plan
